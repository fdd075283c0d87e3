#include "function.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace memprof::types {
namespace {

constexpr std::size_t kMostBoundValues = 2'000'000;
constexpr std::uint64_t kWordSize = 8;

constexpr auto kNeverReturning = std::to_array<std::string_view>({
    "abort",
    "exit",
    "_exit",
    "_Exit",
    "quick_exit",
    "pthread_exit",
    "err",
    "errx",
    "longjmp",
    "_longjmp",
    "siglongjmp",
    "__longjmp_chk",
    "__assert_fail",
    "__stack_chk_fail",
    "__chk_fail",
    "__cxa_throw",
    "__cxa_rethrow",
    "__cxa_throw_bad_array_new_length",
    "__cxa_bad_cast",
    "_Unwind_Resume",
    "_ZSt9terminatev",
    "__clang_call_terminate",
});

constexpr auto kReturningFirstArgument = std::to_array<std::string_view>({
    "memset",
    "memcpy",
    "memmove",
    "strcpy",
    "strncpy",
    "strcat",
    "__memset_chk",
    "__memcpy_chk",
    "__memmove_chk",
});

CallAttribute attribute_of_symbol(std::string_view symbol) {
  const auto is_among = [&](const auto& names) {
    return std::ranges::find(names, symbol) != names.end();
  };
  if (is_among(kNeverReturning) ||
      (symbol.starts_with("_ZSt") && symbol.find("__throw_") != std::string_view::npos)) {
    return CallAttribute::kNeverReturns;
  }
  if (symbol == "posix_memalign") {
    return CallAttribute::kFillsFirstArgument;
  }
  return is_among(kReturningFirstArgument) ? CallAttribute::kReturnsFirstArgument
                                           : CallAttribute::kOrdinary;
}

Function::Callee callee_of(const symbols::Binary& binary, const FunctionEntries& entries,
                           const CodeInstruction& call) {
  Function::Callee callee{call.address + call.effect.length, call.effect.target};
  const auto symbol = callee.address ? binary.functions().find(*callee.address) : std::nullopt;
  if (symbol && symbol->start == callee.address) {
    callee.symbol = symbol->name.substr(0, symbol->name.find('@'));
  } else if (const auto declaration = entries.callee(callee.return_address)) {
    callee.symbol = declaration->linkage_name();
  }
  return callee;
}

decode::CallingConvention convention_of(const std::optional<Die>& function,
                                        decode::InstructionSet set) {
  decode::CallingConvention convention = decode::calling_convention(set);
  const auto unit = function ? function->unit() : std::nullopt;
  if (unit && unit->text(DW_AT_producer).starts_with("GNU ")) {
    // gcc keeps values in the registers that it knows a callee to leave alone, and it never reads
    // the others.
    convention.clobbered = convention.results;
  } else if (unit && language_of(*unit) == symbols::Language::kGo) {
    convention.clobbered = ~(1U << convention.stack_pointer | 1U << convention.frame_pointer);
  }
  return convention;
}

// The stack pointer between prologue and epilogue, which do little but move it and save registers.
Value body_stack_pointer(const ValueGraph& graph, decode::Register stack_pointer) {
  const auto& register_values = graph.register_values[stack_pointer];
  std::map<std::pair<NodeId, std::uint64_t>, std::size_t> work;
  for (auto held = register_values.begin(); held != register_values.end(); ++held) {
    const std::size_t end =
        held + 1 != register_values.end() ? (held + 1)->position : graph.accessed.size();
    for (std::size_t position = held->position; position + 1 < end; ++position) {
      const std::optional<Value>& address = graph.accessed[position];
      work[{held->value.node, held->value.offset}] +=
          address && address->node == held->value.node ? 1U : 8U;
    }
  }
  const auto most =
      std::ranges::max_element(work, {}, [](const auto& each) { return each.second; });
  return most != work.end() ? Value{most->first.first, most->first.second} : Value();
}

template <typename Entry>
std::span<const Entry> entries_of(const std::unordered_map<NodeId, std::vector<Entry>>& all,
                                  NodeId node) {
  const auto found = all.find(node);
  return found != all.end() ? std::span(found->second) : std::span<const Entry>();
}

}  // namespace

std::unique_ptr<Function> Function::read(const symbols::Binary& binary, decode::InstructionSet set,
                                         const std::vector<AddressRange>& code,
                                         const std::optional<Die>& die) {
  FunctionEntries entries = die ? FunctionEntries(*die) : FunctionEntries();
  std::unordered_map<std::uint64_t, Callee> callees;
  const auto instructions = decode_function(*binary.image(), set, code, [&](const auto& call) {
    const Callee& callee = callees[call.address] = callee_of(binary, entries, call);
    const auto declaration = entries.callee(callee.return_address);
    return declaration && declaration->is_marked(DW_AT_noreturn)
               ? CallAttribute::kNeverReturns
               : attribute_of_symbol(callee.symbol);
  });
  if (instructions.empty()) {
    return nullptr;
  }
  const decode::CallingConvention convention = convention_of(die, set);
  // Of a function in a hot and a cold part, the one with the entry is listed first.
  ControlFlow flow(instructions, code.front().start, convention.stack_pointer);
  auto graph = build_value_graph(instructions, flow, convention);
  if (!graph) {
    return nullptr;
  }
  const auto locations = std::exchange(entries.locations, {});
  auto function =
      std::make_unique<Function>(die, std::move(entries), std::move(flow), std::move(*graph));
  function->stack_pointer_ = convention.stack_pointer;
  function->body_stack_ = body_stack_pointer(function->graph_, convention.stack_pointer);
  for (const auto& [address, callee] : callees) {
    function->callees_.emplace(function->flow_.position_from(address), callee);
  }
  for (const FunctionEntries::LocationEntry& entry : locations) {
    function->bind(entry, convention);
  }
  function->size_ += function->graph_.nodes.size() + 4 * instructions.size();
  return function;
}

Function::Function(std::optional<Die> die, FunctionEntries entries, ControlFlow flow,
                   ValueGraph graph)
    : die_(die), entries_(std::move(entries)), flow_(std::move(flow)), graph_(std::move(graph)) {}

void Function::bind(const FunctionEntries::LocationEntry& entry,
                    const decode::CallingConvention& convention) {
  const Location& location = entry.location;
  const Position first = flow_.position_from(entry.code.start);
  Position end = flow_.position_from(entry.code.end);
  if (entry.code.start == entry.code.end && flow_.position_at(entry.code.start)) {
    // At the start of a block, the moment may as well be the last of the block before it.
    const BlockId block = flow_.block_of(first);
    const ControlFlow::Block& extent = flow_.blocks()[block];
    const bool only_follows = extent.predecessors.size() == 1 &&
                              (index_of(extent.predecessors.front()) + 1 == index_of(block) ||
                               extent.predecessors.front() == flow_.order().front());
    end = extent.first != first || only_follows ? first + 1 : end;
  }
  if (first >= end ||
      (!location.is_address && location.piece_size.value_or(kWordSize) != kWordSize)) {
    return;
  }
  if (location.base == Location::Base::kFrameAddress) {
    const Value frame{graph_.at_entry[convention.stack_pointer],
                      static_cast<std::uint64_t>(convention.frame_address)};
    return bind_value(entry, frame, first, end);
  }
  const auto& register_values = graph_.register_values[location.number];
  if (register_values.empty()) {
    return;
  }
  if (location.base == Location::Base::kRegisterAtEntry) {
    return bind_value(entry, {graph_.at_entry[location.number]}, first, end);
  }
  auto held =
      std::ranges::upper_bound(register_values, first, {}, &ValueGraph::RegisterValue::position) -
      1;
  for (; held != register_values.end() && held->position < end && size_ < kMostBoundValues;
       ++held) {
    if (entry.is_for_whole_scope && location.number == stack_pointer_ &&
        held->value != body_stack_) {
      continue;
    }
    bind_value(entry, held->value, std::max(first, held->position),
               held + 1 != register_values.end() ? std::min(end, (held + 1)->position) : end);
  }
}

void Function::bind_value(const FunctionEntries::LocationEntry& entry, Value value, Position first,
                          Position end) {
  const Location& location = entry.location;
  value = value.plus(location.offset);
  ++size_;
  if (value.node == ValueGraph::kZero || value.node == ValueGraph::kImage) {
    return;
  }
  if (location.is_address) {
    std::vector<VariableMemory>& variable_memory = variable_memory_[value.node];
    if (!variable_memory.empty() && variable_memory.back().variable.id() == entry.variable.id() &&
        variable_memory.back().offset == value.offset && variable_memory.back().end == first &&
        variable_memory.back().piece_offset == location.piece_offset) {
      variable_memory.back().end = end;
    } else {
      variable_memory.push_back(
          {entry.variable, location.piece_offset, location.piece_size, value.offset, first, end});
    }
    return;
  }
  std::vector<VariableValue>& variable_values = variable_values_[value.node];
  const BlockId block = flow_.block_of(first);
  if (variable_values.empty() || variable_values.back().variable.id() != entry.variable.id() ||
      variable_values.back().offset != value.offset ||
      variable_values.back().piece_offset != location.piece_offset ||
      !flow_.dominates(variable_values.back().block, block)) {
    variable_values.push_back({entry.variable, location.piece_offset, value.offset, block});
  }
}

std::span<const Function::VariableValue> Function::variable_values_of(NodeId node) const {
  return entries_of(variable_values_, node);
}

std::span<const Function::VariableMemory> Function::variable_memory_at(NodeId node) const {
  return entries_of(variable_memory_, node);
}

bool Function::is_in_frame(Value address) const {
  return address.node == graph_.at_entry[stack_pointer_];
}

}  // namespace memprof::types
