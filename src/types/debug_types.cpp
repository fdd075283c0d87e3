#include "memprof/types/debug_types.h"

#include <algorithm>

#include "address_type.h"
#include "memprof/decode/instruction.h"
#include "program.h"
#include "result_use.h"

namespace memprof::types {

struct DebugTypes::Memory : Program::Memory {
  using Program::Memory::Memory;

  std::unordered_map<std::uint64_t, InstructionType> instructions;
  std::unordered_map<std::uint64_t, ResultUse> result_uses;
};

DebugTypes::DebugTypes(const symbols::Binary& binary) : binary_(binary) {}
DebugTypes::~DebugTypes() = default;

template <typename Ask>
auto DebugTypes::with_program(Ask ask) {
  const symbols::DebugInfo debug_info = binary_.debug_info();
  if (!memory_) {
    memory_ = std::make_unique<Memory>(debug_info.dwarf());
  }
  Program program(binary_, debug_info, *memory_);
  return binary_.image() != nullptr ? ask(program) : decltype(ask(program))();
}

InstructionType DebugTypes::instruction(std::uint64_t address) {
  return with_program([&](Program& program) {
    const auto [entry, is_new] = memory_->instructions.try_emplace(address);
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
    }
    return type;
  });
}

ResultUse DebugTypes::result_use(std::uint64_t return_address) {
  return with_program([&](Program& program) {
    const auto [entry, is_new] = memory_->result_uses.try_emplace(return_address);
    if (Function* const function = is_new ? program.function_at(return_address - 1) : nullptr) {
      const auto& calls = function->graph().calls;
      const auto call = std::ranges::find(calls, return_address, [&](const ValueGraph::Call& each) {
        return function->callee_at(each.position).return_address;
      });
      entry->second = call != calls.end() ? use_of_result(program, *function, *call) : ResultUse();
    }
    return entry->second;
  });
}

const Type* DebugTypes::global(std::uint64_t address, std::optional<std::uint64_t> user) {
  return with_program(
      [&](Program& program) { return program.static_variable({address}, program.unit_at(user)); });
}

const Type* DebugTypes::thread_local_at(std::uint64_t offset, std::optional<std::uint64_t> user) {
  return with_program([&](Program& program) {
    return program.static_variable({offset, true}, program.unit_at(user));
  });
}

}  // namespace memprof::types
