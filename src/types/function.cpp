#include "function.h"

#include <algorithm>
#include <map>
#include <utility>

#include "callees.h"

namespace memprof::types {
namespace {

constexpr std::size_t kMostBindingSteps = 2'000'000;
constexpr std::uint64_t kWordSize = 8;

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
  } else if (unit && unit->number(DW_AT_language) == DW_LANG_Go) {
    convention.clobbered = ~(1U << convention.stack_pointer | 1U << convention.frame_pointer);
  }
  return convention;
}

// The stack pointer between prologue and epilogue, which do little but move it and save registers.
Value settled_value(const ValueGraph& graph, decode::Register stack_pointer) {
  const auto& holdings = graph.holdings[stack_pointer];
  std::map<std::pair<NodeId, std::uint64_t>, std::size_t> work;
  for (auto holding = holdings.begin(); holding != holdings.end(); ++holding) {
    const std::size_t end =
        holding + 1 != holdings.end() ? (holding + 1)->position : graph.accessed.size();
    for (std::size_t position = holding->position; position + 1 < end; ++position) {
      const std::optional<Value>& address = graph.accessed[position];
      work[{holding->value.node, holding->value.offset}] +=
          address && address->node == holding->value.node ? 1U : 8U;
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
                                         const std::vector<symbols::AddressRange>& code,
                                         const std::optional<Die>& die) {
  FunctionEntries entries = die ? FunctionEntries(*die) : FunctionEntries();
  std::unordered_map<std::uint64_t, Callee> callees;
  const auto instructions = decode_function(*binary.image(), set, code, [&](const auto& call) {
    const Callee& callee = callees[call.address] = callee_of(binary, entries, call);
    const auto declaration = entries.callee(callee.return_address);
    return declaration && declaration->is_marked(DW_AT_noreturn) ? CallHabit::kNeverReturns
                                                                 : habit_of_symbol(callee.symbol);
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
  const auto bindings = std::exchange(entries.bindings, {});
  auto function =
      std::make_unique<Function>(die, std::move(entries), std::move(flow), std::move(*graph));
  function->stack_pointer_ = convention.stack_pointer;
  function->settled_stack_ = settled_value(function->graph_, convention.stack_pointer);
  for (const auto& [address, callee] : callees) {
    function->callees_.emplace(function->flow_.position_from(address), callee);
  }
  for (const FunctionEntries::Binding& binding : bindings) {
    function->bind(binding, convention);
  }
  function->size_ += function->graph_.nodes.size() + 4 * instructions.size();
  return function;
}

Function::Function(std::optional<Die> die, FunctionEntries entries, ControlFlow flow,
                   ValueGraph graph)
    : die_(die), entries_(std::move(entries)), flow_(std::move(flow)), graph_(std::move(graph)) {}

void Function::bind(const FunctionEntries::Binding& binding,
                    const decode::CallingConvention& convention) {
  const Location& location = binding.location;
  const Position first = flow_.position_from(binding.code.start);
  Position end = flow_.position_from(binding.code.end);
  if (binding.code.start == binding.code.end && flow_.position_at(binding.code.start)) {
    // At the start of a block, the moment may as well be the last of the block before it.
    const BlockId block = flow_.block_of(first);
    const ControlFlow::Block& extent = flow_.blocks()[block];
    const bool only_follows =
        extent.predecessors.size() == 1 && (extent.predecessors.front() + 1 == block ||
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
    return bind_value(binding, frame, first, end);
  }
  const auto& holdings = graph_.holdings[location.number];
  if (holdings.empty()) {
    return;
  }
  if (location.base == Location::Base::kRegisterAtEntry) {
    return bind_value(binding, {graph_.at_entry[location.number]}, first, end);
  }
  auto holding = std::ranges::upper_bound(holdings, first, {}, &ValueGraph::Holding::position) - 1;
  for (; holding != holdings.end() && holding->position < end && size_ < kMostBindingSteps;
       ++holding) {
    if (binding.is_for_whole_scope && location.number == stack_pointer_ &&
        holding->value != settled_stack_) {
      continue;
    }
    bind_value(binding, holding->value, std::max(first, holding->position),
               holding + 1 != holdings.end() ? std::min(end, (holding + 1)->position) : end);
  }
}

void Function::bind_value(const FunctionEntries::Binding& binding, Value value, Position first,
                          Position end) {
  const Location& location = binding.location;
  value = value.plus(location.offset);
  ++size_;
  if (value.node == ValueGraph::kZero || value.node == ValueGraph::kImage) {
    return;
  }
  if (location.is_address) {
    std::vector<Resident>& residents = residents_[value.node];
    if (!residents.empty() && residents.back().variable.id() == binding.variable.id() &&
        residents.back().offset == value.offset && residents.back().end == first &&
        residents.back().piece_offset == location.piece_offset) {
      residents.back().end = end;
    } else {
      residents.push_back(
          {binding.variable, location.piece_offset, location.piece_size, value.offset, first, end});
    }
    return;
  }
  std::vector<Holder>& holders = holders_[value.node];
  const BlockId block = flow_.block_of(first);
  if (holders.empty() || holders.back().variable.id() != binding.variable.id() ||
      holders.back().offset != value.offset ||
      holders.back().piece_offset != location.piece_offset ||
      !flow_.dominates(holders.back().block, block)) {
    holders.push_back({binding.variable, location.piece_offset, value.offset, block});
  }
}

std::span<const Function::Holder> Function::holders_of(NodeId node) const {
  return entries_of(holders_, node);
}

std::span<const Function::Resident> Function::residents_at(NodeId node) const {
  return entries_of(residents_, node);
}

bool Function::is_in_frame(Value address) const {
  return address.node == graph_.at_entry[stack_pointer_];
}

}  // namespace memprof::types
