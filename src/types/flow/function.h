#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dwarf/function_entries.h"
#include "memprof/symbols/binary.h"
#include "strides.h"
#include "value_graph.h"

namespace memprof::types {

// One function's values, tied to the variables that the debug info says hold them.
class Function {
 public:
  // In `block`, and so wherever it dominates, a word of the variable is the node plus `offset`.
  struct VariableValue {
    Die variable;
    std::uint64_t piece_offset;
    std::uint64_t offset;
    BlockId block;
  };

  // From `first` until `end`, a piece of the variable is in memory at the node plus `offset`.
  struct VariableMemory {
    Die variable;
    std::uint64_t piece_offset;
    std::optional<std::uint64_t> piece_size;
    std::uint64_t offset;
    Position first;
    Position end;
  };

  struct Callee {
    std::uint64_t return_address = 0;
    std::optional<std::uint64_t> address;
    std::string_view symbol;  // empty if it is not known

    bool is_single_new() const { return symbol.starts_with("_Znw"); }
  };

  // Without `die`, it has no variables. Null if its code cannot be followed.
  static std::unique_ptr<Function> read(const symbols::Binary& binary, decode::InstructionSet set,
                                        const std::vector<AddressRange>& code,
                                        const std::optional<Die>& die);

  Function(std::optional<Die> die, FunctionEntries entries, ControlFlow flow, ValueGraph graph);
  Function(const Function&) = delete;

  const std::optional<Die>& die() const { return die_; }
  const FunctionEntries& entries() const { return entries_; }
  const ControlFlow& flow() const { return flow_; }
  const ValueGraph& graph() const { return graph_; }
  StrideFinder& strides() { return strides_; }

  std::span<const VariableValue> variable_values_of(NodeId node) const;
  std::span<const VariableMemory> variable_memory_at(NodeId node) const;
  const Callee& callee_at(Position call) const { return callees_.at(call); }
  bool is_in_frame(Value address) const;

  // Roughly, in entries of any kind.
  std::size_t size() const { return size_; }

 private:
  void bind(const FunctionEntries::LocationEntry& entry,
            const decode::CallingConvention& convention);
  void bind_value(const FunctionEntries::LocationEntry& entry, Value value, Position first,
                  Position end);

  std::optional<Die> die_;
  FunctionEntries entries_;
  ControlFlow flow_;
  ValueGraph graph_;
  StrideFinder strides_{graph_};
  std::unordered_map<NodeId, std::vector<VariableValue>> variable_values_;
  std::unordered_map<NodeId, std::vector<VariableMemory>> variable_memory_;
  std::unordered_map<Position, Callee> callees_;
  decode::Register stack_pointer_ = 0;
  Value body_stack_;
  std::size_t size_ = 0;
};

}  // namespace memprof::types
