#include "value_graph.h"

#include <algorithm>
#include <set>
#include <utility>

#include "memprof/base/invariant.h"

namespace memprof::types {
namespace {

using decode::Control;
using decode::kRegisterCount;
using decode::Operation;
using Kind = ValueNode::Kind;

constexpr std::size_t kMostBlocksTimesPlaces = 1 << 20;
constexpr std::size_t kMostSlots = 256;
constexpr std::int64_t kSlotBytes = 8;

// The words of a frame that are worth following. Offsets are from the stack pointer at entry.
struct Frame {
  std::vector<std::int64_t> slots;                    // ascending
  std::vector<std::optional<std::int64_t>> accessed;  // by position
  std::vector<std::optional<std::int64_t>> filled;    // by position: a call's out-parameter
  // A callee may have the address of anything from here up.
  std::int64_t lowest_exposed = INT64_MAX;
};

// Builds static single assignment form by running each block once, in reverse postorder, on
// symbolic values. A block with one predecessor starts from that one's state. Wherever paths meet,
// every register and slot gets a phi, whose inputs are filled in at the end, when the blocks of
// back edges have run too. Most of those phis are redundant, and are removed afterwards.
//
// Which words of the stack are worth following is known only once the stack pointer has been
// followed, so a function is run twice: with its registers alone, and then with those slots too.
class GraphBuilder {
 public:
  GraphBuilder(std::span<const CodeInstruction> code, const ControlFlow& flow,
               const decode::CallingConvention& convention, const Frame& frame)
      : code_(code),
        flow_(flow),
        convention_(convention),
        frame_(frame),
        exits_(flow.blocks().size()) {
    graph_.nodes = {{Kind::kZero}, {Kind::kImage}};
    graph_.accessed.resize(code.size());
    // x86-64 has half as many registers, and none of the rest is ever touched.
    register_count_ = convention.stack_pointer < 16 ? 16 : decode::kScratchRegister;
  }

  ValueGraph build() {
    for (const BlockId block : flow_.order()) {
      enter(block);
      const ControlFlow::Block& extent = flow_.blocks()[block];
      for (position_ = extent.first; position_ < extent.end; ++position_) {
        note_register_values(position_ == extent.first);
        run(code_[position_]);
      }
      exits_[block] = state_;
    }
    for (const auto& [node, block, place] : phis_) {
      graph_.nodes[node].first_input = static_cast<std::uint32_t>(graph_.inputs.size());
      for (const BlockId from : flow_.blocks()[block].predecessors) {
        graph_.inputs.push_back({exits_[from][place], from});
        ++graph_.nodes[node].input_count;
      }
    }
    for (auto& register_values : graph_.register_values) {
      std::ranges::sort(register_values, {}, &ValueGraph::RegisterValue::position);
    }
    remove_redundant_phis(graph_);
    return std::move(graph_);
  }

 private:
  struct PendingPhi {
    NodeId node;
    BlockId block;
    std::size_t place;
  };

  Value add(ValueNode node) {
    node.position = position_;
    return {graph_.nodes.add(node)};
  }

  void enter(BlockId block) {
    const ControlFlow::Block& entered = flow_.blocks()[block];
    if (entered.predecessors.size() == 1) {
      state_ = exits_[entered.predecessors.front()];
      invariant(!state_.empty());
      return;
    }
    position_ = entered.first;
    state_.assign(kRegisterCount + frame_.slots.size(), {});
    for (std::size_t place = 0; place < state_.size(); ++place) {
      if (place >= register_count_ && place < kRegisterCount) {
        continue;
      }
      state_[place] = add({entered.is_root ? Kind::kUnknown : Kind::kPhi});
      if (!entered.is_root) {
        phis_.push_back({state_[place].node, block, place});
      } else if (block == flow_.order().front() && place < kRegisterCount) {
        graph_.at_entry[place] = state_[place].node;
      }
    }
  }

  void note_register_values(bool starts_block) {
    for (std::size_t number = 0; number < register_count_; ++number) {
      auto& register_values = graph_.register_values[number];
      if (starts_block || register_values.back().value != state_[number]) {
        register_values.push_back({position_, state_[number]});
      }
    }
  }

  Value held_by(std::optional<decode::Register> number) const {
    return number ? state_[*number] : Value{};
  }

  Value evaluate(const decode::RegisterSum& sum) {
    Value value = sum.is_in_image ? Value{ValueGraph::kImage} : held_by(sum.base);
    if (sum.index) {
      value = add({.kind = Kind::kSum,
                   .first = value,
                   .second = state_[*sum.index],
                   .scale = static_cast<std::uint64_t>(sum.scale)});
    }
    return value.plus(static_cast<std::uint64_t>(sum.constant));
  }

  Value* slot_at(std::optional<std::int64_t> offset, std::int64_t more) {
    if (!offset) {
      return nullptr;
    }
    const auto slot = std::ranges::lower_bound(frame_.slots, *offset + more);
    return slot != frame_.slots.end() && *slot == *offset + more
               ? &state_[kRegisterCount + static_cast<std::size_t>(slot - frame_.slots.begin())]
               : nullptr;
  }

  void forget_slots(std::int64_t from, std::int64_t until) {
    std::optional<Value> unknown;
    for (auto slot = std::ranges::lower_bound(frame_.slots, from);
         slot != frame_.slots.end() && *slot < until; ++slot) {
      unknown = unknown ? *unknown : add({});
      *slot_at(*slot, 0) = *unknown;
    }
  }

  std::optional<std::int64_t> frame_offset() const {
    return frame_.slots.empty() ? std::nullopt : frame_.accessed[position_];
  }

  Value select(const decode::RegisterSum& operands) {
    const auto first = static_cast<std::uint32_t>(graph_.inputs.size());
    for (const auto number : {operands.base, operands.index}) {
      graph_.inputs.push_back({held_by(number), flow_.block_of(position_)});
    }
    return add({.kind = Kind::kPhi, .first_input = first, .input_count = 2});
  }

  Value result_of(const Operation& operation) {
    const decode::RegisterSum& operands = operation.operands;
    switch (operation.kind) {
      case Operation::Kind::kSum:
        return evaluate(operands);
      case Operation::Kind::kProduct:
        return add({Kind::kProduct, 0, held_by(operands.base), held_by(operands.index)});
      case Operation::Kind::kSelect:
        return select(operands);
      case Operation::Kind::kMultiple:
        return add({.kind = Kind::kMultiple, .scale = static_cast<std::uint64_t>(operands.scale)});
      default:
        break;
    }
    const Value* const slot = slot_at(frame_offset(), operands.constant);
    return add({slot != nullptr ? Kind::kReload : Kind::kLoad, 0, word_accessed(operation),
                slot != nullptr ? *slot : Value{}});
  }

  Value word_accessed(const Operation& operation) const {
    return graph_.accessed[position_]->plus(
        static_cast<std::uint64_t>(operation.operands.constant));
  }

  void run(const CodeInstruction& instruction) {
    const decode::Effect& effect = instruction.effect;
    if (effect.address) {
      graph_.accessed[position_] = evaluate(*effect.address);
    }
    if (const auto offset = frame_offset(); offset && effect.bytes_stored != 0) {
      forget_slots(*offset - kSlotBytes + 1, *offset + effect.bytes_stored);
    }
    if (effect.to_vector) {
      graph_.stores.push_back({position_, add({}), state_[*effect.to_vector], true});
    }
    for (const Operation& operation : effect.operations()) {
      if (operation.kind != Operation::Kind::kStore) {
        state_[operation.target] = result_of(operation);
        continue;
      }
      graph_.stores.push_back({position_, word_accessed(operation), state_[operation.target]});
      if (Value* const slot = slot_at(frame_offset(), operation.operands.constant)) {
        *slot = state_[operation.target];
      }
    }
    if (effect.control == Control::kReturn) {
      graph_.returned.push_back(state_[convention_.result]);
    } else if (effect.control == Control::kJump &&
               instruction.attribute == CallAttribute::kReturnsFirstArgument) {
      graph_.returned.push_back(state_[convention_.arguments[0]]);
    } else if (effect.control == Control::kCall) {
      call(instruction.attribute);
    }
    clobber(effect.clobbered);
  }

  void clobber(std::uint32_t registers) {
    for (std::size_t number = 0; number < register_count_; ++number) {
      if (((registers >> number) & 1) != 0) {
        state_[number] = add({});
      }
    }
  }

  void call(CallAttribute attribute) {
    ValueGraph::CallSite call{position_};
    std::ranges::transform(convention_.arguments, call.arguments.begin(),
                           [&](decode::Register number) { return state_[number]; });
    clobber(convention_.clobbered);
    forget_slots(frame_.lowest_exposed, INT64_MAX);
    if (attribute == CallAttribute::kReturnsFirstArgument) {
      state_[convention_.result] = call.arguments[0];
    } else {
      const Value result = add({Kind::kResult});
      call.result = result.node;
      if (attribute != CallAttribute::kFillsFirstArgument) {
        state_[convention_.result] = result;
      } else {
        graph_.stores.push_back({position_, call.arguments[0], result});
        if (Value* slot = frame_.slots.empty() ? nullptr : slot_at(frame_.filled[position_], 0)) {
          *slot = result;
        }
      }
    }
    graph_.calls.push_back(call);
  }

  std::span<const CodeInstruction> code_;
  const ControlFlow& flow_;
  const decode::CallingConvention& convention_;
  const Frame& frame_;
  std::size_t register_count_;
  ValueGraph graph_;
  Position position_ = 0;
  std::vector<Value> state_;  // the registers, and then the slots
  IdVector<BlockId, std::vector<Value>> exits_;
  std::vector<PendingPhi> phis_;
};

// From a graph of the registers alone.
Frame find_frame(const ValueGraph& graph, const decode::CallingConvention& convention,
                 std::size_t most_slots) {
  const auto offset_of = [&](std::optional<Value> address) {
    const auto offset = static_cast<std::int32_t>(address ? address->offset : 0);
    return address == Value{graph.at_entry[convention.stack_pointer]}.plus(
                          static_cast<std::uint64_t>(std::int64_t{offset}))
               ? std::optional<std::int64_t>(offset)
               : std::nullopt;
  };
  Frame frame;
  std::ranges::transform(graph.accessed, std::back_inserter(frame.accessed), offset_of);
  frame.filled.resize(graph.accessed.size());
  std::set<std::int64_t> stored;
  for (const ValueGraph::Store& store : graph.stores) {
    if (const auto offset = offset_of(store.address)) {
      stored.insert(*offset);
      frame.filled[store.position] = offset;
    }
  }
  for (const ValueNode& node : graph.nodes) {
    if (const auto offset = node.kind == Kind::kLoad ? offset_of(node.first) : std::nullopt;
        offset && frame.slots.size() < most_slots && stored.erase(*offset) != 0) {
      frame.slots.push_back(*offset);
    }
  }
  std::ranges::sort(frame.slots);
  for (std::size_t number = 0; number < kRegisterCount; ++number) {
    for (const ValueGraph::RegisterValue& held : graph.register_values[number]) {
      if (const auto offset = offset_of(held.value);
          offset && number != convention.stack_pointer && number != convention.frame_pointer) {
        frame.lowest_exposed = std::min(frame.lowest_exposed, *offset);
      }
    }
  }
  return frame;
}

}  // namespace

std::optional<ValueGraph> build_value_graph(std::span<const CodeInstruction> code,
                                            const ControlFlow& flow,
                                            const decode::CallingConvention& convention) {
  std::size_t size = 1;
  for (const ControlFlow::Block& block : flow.blocks()) {
    size += std::max<std::size_t>(block.predecessors.size(), 1);
  }
  const std::size_t most_places = kMostBlocksTimesPlaces / size;
  if (most_places < kRegisterCount) {
    return std::nullopt;
  }
  ValueGraph graph = GraphBuilder(code, flow, convention, {}).build();
  const Frame frame =
      find_frame(graph, convention, std::min(kMostSlots, most_places - kRegisterCount));
  return frame.slots.empty() ? std::move(graph)
                             : GraphBuilder(code, flow, convention, frame).build();
}

}  // namespace memprof::types
