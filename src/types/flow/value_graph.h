#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "control_flow.h"

namespace memprof::types {

enum class NodeId : std::uint32_t {};

// Every register holds a node's value plus a constant. Offsets wrap, as addresses do.
struct Value {
  NodeId node{};
  std::uint64_t offset = 0;

  Value plus(std::uint64_t more) const { return {node, offset + more}; }
  bool operator==(const Value&) const = default;
};

struct ValueNode {
  enum class Kind : std::uint8_t {
    kZero,
    kImage,  // where the binary is loaded
    kUnknown,
    kSum,       // first + second * scale
    kProduct,   // first * second
    kMultiple,  // of the scale
    kLoad,      // the word at `first`
    kReload,    // the same from the stack, where `second` was stored
    kResult,    // of a call
    kPhi,       // one of its inputs: where paths meet, or a conditional move
  };

  Kind kind = Kind::kUnknown;
  Position position = 0;  // of the instruction that makes it
  Value first;
  Value second;
  std::uint64_t scale = 0;
  std::uint32_t first_input = 0;
  std::uint32_t input_count = 0;
};

// Where each value of a function comes from, in static single assignment form. It follows the
// general registers, and the words of the stack frame that are stored and loaded again.
struct ValueGraph {
  static constexpr NodeId kZero{0};
  static constexpr NodeId kImage{1};

  struct Input {
    Value value;
    BlockId from{};
  };

  // A register has this before the instruction, and until its next entry. Every block starts one.
  struct RegisterValue {
    Position position = 0;
    Value value;
  };

  struct CallSite {
    Position position = 0;
    std::array<Value, 3> arguments;
    std::optional<NodeId> result;
  };

  struct Store {
    Position position = 0;
    Value address;
    Value value;
    bool is_to_vector = false;  // so neither the address nor what is added first is known
  };

  IdVector<NodeId, ValueNode> nodes;
  std::vector<Input> inputs;
  std::array<std::vector<RegisterValue>, decode::kRegisterCount> register_values;  // by position
  std::array<NodeId, decode::kRegisterCount> at_entry{};
  std::vector<std::optional<Value>> accessed;  // by position
  std::vector<CallSite> calls;
  std::vector<Store> stores;  // of whole registers
  std::vector<Value> returned;

  std::span<const Input> inputs_of(const ValueNode& node) const {
    return std::span(inputs).subspan(node.first_input, node.input_count);
  }
};

// Nothing if the function has too many blocks.
std::optional<ValueGraph> build_value_graph(std::span<const CodeInstruction> code,
                                            const ControlFlow& flow,
                                            const decode::CallingConvention& convention);

// Replaces each phi whose inputs all come down to one value with that value.
void remove_redundant_phis(ValueGraph& graph);

}  // namespace memprof::types
