#include "memprof/types/debug_types.h"

#include <algorithm>

#include "inference/inference.h"
#include "inference/program.h"
#include "memprof/decode/instruction.h"

namespace memprof::types {

DebugTypes::DebugTypes(const symbols::Binary& binary) : binary_(binary) {}
DebugTypes::~DebugTypes() = default;

template <typename Ask>
auto DebugTypes::with_program(Ask ask) {
  if (binary_.image() == nullptr) {
    return decltype(ask(*program_))();
  }
  const auto [lock, debug_info] = binary_.lock_debug_info();
  if (!program_) {
    program_ = std::make_unique<DebugProgram>(binary_, debug_info);
  }
  return ask(*program_);
}

InstructionType DebugTypes::instruction(std::uint64_t address) {
  return with_program([&](DebugProgram& program) {
    const auto [entry, is_new] = instructions_.try_emplace(address);
    InstructionType& type = entry->second;
    const symbols::ElfFile& image = *binary_.image();
    const auto set = decode::instruction_set_of(image.is_64_bit(), image.machine());
    const auto decoded =
        is_new && set
            ? decode::decode_instruction(*set, image.read(address, decode::kMaxInstructionBytes))
            : std::nullopt;
    if (!decoded) {
      return type;
    }
    type.op = decoded->access.op & (abi::kOpLoad | abi::kOpStore);
    type.width = decoded->access_width;
    Function* const function =
        type.op != 0 && program.function_entry_at(address) ? program.function_at(address) : nullptr;
    const auto position =
        function != nullptr ? function->flow().position_at(address) : std::nullopt;
    if (const auto accessed = position ? function->graph().accessed[*position] : std::nullopt) {
      type.claim = type_at_address(program, *function, *position, *accessed, type.width);
      if (!type.claim) {
        type.byte_use = byte_use_at(program, *function, *position, *accessed, type.width);
      }
    }
    if (!type.claim && type.byte_use == InstructionType::ByteUse::kNone) {
      type.byte_use = byte_use_of_function(program.symbol_at(address));
    }
    return type;
  });
}

ResultUse DebugTypes::result_use(std::uint64_t return_address) {
  return with_program([&](DebugProgram& program) {
    const auto [entry, is_new] = result_uses_.try_emplace(return_address);
    if (Function* const function = is_new ? program.function_at(return_address - 1) : nullptr) {
      const auto& calls = function->graph().calls;
      const auto call =
          std::ranges::find(calls, return_address, [&](const ValueGraph::CallSite& each) {
            return function->callee_at(each.position).return_address;
          });
      entry->second = call != calls.end() ? use_of_result(program, *function, *call) : ResultUse();
    }
    return entry->second;
  });
}

std::vector<const Type*> DebugTypes::returned_pointees(std::uint64_t address) {
  return with_program([&](DebugProgram& program) {
    std::vector<const Type*> pointees;
    for (const Die& function : program.inline_chain_at(address)) {
      pointees.push_back(program.returned_pointee(function));
    }
    return pointees;
  });
}

const Type* DebugTypes::variable_at(StaticPlace place, std::optional<std::uint64_t> user) {
  return with_program(
      [&](DebugProgram& program) { return program.static_variable(place, program.unit_at(user)); });
}

}  // namespace memprof::types
