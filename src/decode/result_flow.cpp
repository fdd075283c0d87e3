#include "memprof/decode/result_flow.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "memprof/decode/effect.h"

namespace memprof::decode {
namespace {

// In a longer function the walk starts at the call, and learns nothing of its arguments.
constexpr std::size_t kLongestWalkedWhole = 2048;
constexpr std::size_t kMostFlowSteps = 20'000;
constexpr std::size_t kMostStackSlots = 32;

// Where a value may have come from.
using Origins = unsigned;
constexpr Origins kOwnArgument = 1;
constexpr Origins kMoved = 2;  // put there by the function, and not left there by its caller
constexpr Origins kResult = 4;
constexpr Origins kMadeOfResult = 8;
constexpr Origins kStackAddress = 16;

struct FlowState {
  std::array<Origins, kRegisterCount> registers{};
  std::map<std::int64_t, Origins> slots;  // by distance from where the stack pointer started
  std::int64_t stack_pointer = 0;
  std::optional<std::int64_t> frame_pointer;

  // Whether that changed anything.
  bool merge(const FlowState& other) {
    bool changed = false;
    const auto add = [&](Origins& into, Origins origins) {
      changed |= (origins & ~into) != 0;
      into |= origins;
    };
    for (std::size_t index = 0; index < kRegisterCount; ++index) {
      add(registers.at(index), other.registers.at(index));
    }
    for (const auto& [slot, origins] : other.slots) {
      add(slots[slot], origins);
    }
    return changed;
  }

  Origins of(std::optional<Register> which) const { return which ? registers.at(*which) : 0; }
};

std::int64_t wrapping_sum(std::int64_t left, std::int64_t right) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(left) +
                                   static_cast<std::uint64_t>(right));
}

// A forward data-flow analysis of one function. Each register and stack slot has a set of origins.
// An instruction is visited again whenever the sets that reach it grow, until none does. The call
// in question gives its result register the origin kResult, and what then happens to values of that
// origin (returned, stored, stored through) is the answer.
class ResultFollower {
 public:
  ResultFollower(InstructionSet set, Bytes function, std::uint64_t start,
                 std::uint64_t return_address)
      : set_(set),
        convention_(calling_convention(set)),
        function_(function),
        start_(start),
        return_address_(return_address) {}

  std::optional<ResultFlow> follow() {
    FlowState at_entry;
    for (const Register argument : convention_.arguments) {
      at_entry.registers.at(argument) = kOwnArgument;
    }
    if (function_.size() <= kLongestWalkedWhole && !walk(start_, at_entry)) {
      return std::nullopt;
    }
    FlowState after_call;
    after_call.registers.at(convention_.result) = kResult;
    if (!has_reached_call_ && !walk(return_address_, after_call)) {
      return std::nullopt;
    }
    flow_.kept_at.assign(kept_at_.begin(), kept_at_.end());
    flow_.stores_through = stores_through_.size();
    return flow_;
  }

 private:
  bool holds(std::uint64_t address) const { return address - start_ < function_.size(); }

  void reach(std::uint64_t address, const FlowState& state) {
    if (holds(address)) {
      const auto [known, is_new] = states_.try_emplace(address, state);
      if (is_new || known->second.merge(state)) {
        waiting_.insert(address);
      }
    }
  }

  bool walk(std::uint64_t from, const FlowState& first_state) {
    reach(from, first_state);
    for (std::size_t steps = 0; !waiting_.empty(); ++steps) {
      const std::uint64_t address = waiting_.extract(waiting_.begin()).value();
      const auto effect = decode_effect(set_, function_.subspan(address - start_), address);
      if (!effect || steps == kMostFlowSteps || may_use_out_parameter_) {
        return false;
      }
      FlowState state = states_.at(address);
      apply(*effect, address, state);
      go_on(*effect, address + effect->length, state);
    }
    return true;
  }

  std::optional<std::int64_t> stack_place(const RegisterSum& sum, const FlowState& state) const {
    const auto base = sum.base == convention_.stack_pointer   ? state.stack_pointer
                      : sum.base == convention_.frame_pointer ? state.frame_pointer
                                                              : std::nullopt;
    return base && !sum.index ? std::optional(wrapping_sum(*base, sum.constant)) : std::nullopt;
  }

  void apply(const Effect& effect, std::uint64_t address, FlowState& state) {
    const RegisterSum place = effect.address.value_or(RegisterSum{});
    const std::optional<std::int64_t> slot = stack_place(place, state);
    const bool is_through_result = ((state.of(place.base) | state.of(place.index)) & kResult) != 0;
    if (effect.bytes_stored != 0 && is_through_result) {
      stores_through_.insert(address);
    }
    if (effect.bytes_stored != 0 && slot) {
      state.slots.erase(*slot);
    }
    if ((state.of(effect.to_vector) & kResult) != 0) {
      kept_at_.insert(address);
    }
    for (const Operation& operation : effect.operations()) {
      const std::int64_t word = wrapping_sum(slot.value_or(0), operation.operands.constant);
      const Origins stored = state.of(operation.target);
      if (operation.kind == Operation::Kind::kLoad) {
        const auto found = slot ? state.slots.find(word) : state.slots.end();
        assign(operation.target, found != state.slots.end() ? found->second : 0, {}, state);
      } else if (operation.kind != Operation::Kind::kStore) {
        calculate(operation, state);
      } else if (slot && (stored & ~kMoved) != 0 && state.slots.size() < kMostStackSlots) {
        state.slots[word] = stored;
      } else if (!slot && !is_through_result && (stored & kResult) != 0) {
        kept_at_.insert(address);
      }
    }
    for (Register which = 0; which < kScratchRegister; ++which) {
      if ((effect.clobbered >> which & 1) != 0 && which != convention_.stack_pointer) {
        const bool held_result = (state.of(which) & (kResult | kMadeOfResult)) != 0;
        assign(which, held_result && !effect.address ? kMadeOfResult : 0, {}, state);
      }
    }
  }

  void calculate(const Operation& operation, FlowState& state) const {
    const RegisterSum& sum = operation.operands;
    if (operation.kind == Operation::Kind::kMultiple) {  // rounding, as to align a size or pointer
      assign(operation.target, state.of(operation.target), {}, state);
      return;
    }
    const bool is_scaled = sum.index && (sum.scale != 1 || sum.index == sum.base) &&
                           operation.kind == Operation::Kind::kSum;
    const Origins origins = state.of(sum.base) | state.of(sum.index);
    const auto place =
        operation.kind == Operation::Kind::kSum ? stack_place(sum, state) : std::nullopt;
    assign(operation.target, is_scaled ? origins & ~kOwnArgument : origins, place, state);
  }

  void assign(Register target, Origins origins, std::optional<std::int64_t> place,
              FlowState& state) const {
    state.registers.at(target) = place ? kStackAddress : origins | kMoved;
    if (target == convention_.stack_pointer) {
      state.stack_pointer = place.value_or(state.stack_pointer);
    } else if (target == convention_.frame_pointer) {
      state.frame_pointer = place;
    }
  }

  void go_on(const Effect& effect, std::uint64_t next, FlowState& state) {
    const bool jumps = effect.control == Control::kJump || effect.control == Control::kBranch;
    if (jumps && effect.target && holds(*effect.target)) {
      reach(*effect.target, state);
    } else if (jumps) {
      note_return(made_of_first_argument(state));
    } else if (effect.control == Control::kReturn) {
      note_return(state.of(convention_.result));
    } else if (effect.control == Control::kCall) {
      call(next, state);
    }
    if (effect.falls_through()) {
      reach(next, state);
    }
  }

  // As memset does, a function may return the pointer that it is given.
  Origins made_of_first_argument(const FlowState& state) const {
    return (state.of(convention_.arguments[0]) & (kResult | kMadeOfResult)) != 0 ? kMadeOfResult
                                                                                 : 0;
  }

  void call(std::uint64_t next, FlowState& state) {
    const Origins first = state.of(convention_.arguments[0]);
    const Origins second = state.of(convention_.arguments[1]);
    if (next == return_address_) {
      has_reached_call_ = true;
      may_use_out_parameter_ |= (first & kStackAddress) != 0;
      flow_.passes_argument_on |=
          (first & kOwnArgument) != 0 || ((second & kOwnArgument) != 0 && (second & kMoved) != 0);
    }
    const Origins result = next == return_address_ ? kResult : made_of_first_argument(state);
    for (Register which = 0; which < kScratchRegister; ++which) {
      if ((convention_.clobbered >> which & 1) != 0) {
        state.registers.at(which) = 0;
      }
    }
    state.registers.at(convention_.result) = result;
  }

  void note_return(Origins origins) {
    using enum ResultFlow::Returned;
    flow_.returned = std::max(flow_.returned, (origins & kResult) != 0         ? kYes
                                              : (origins & kMadeOfResult) != 0 ? kPerhaps
                                                                               : kNo);
  }

  InstructionSet set_;
  const CallingConvention& convention_;
  Bytes function_;
  std::uint64_t start_;
  std::uint64_t return_address_;
  std::map<std::uint64_t, FlowState> states_;  // before each instruction
  std::set<std::uint64_t> waiting_;
  std::set<std::uint64_t> kept_at_;
  std::set<std::uint64_t> stores_through_;
  bool has_reached_call_ = false;
  bool may_use_out_parameter_ = false;
  ResultFlow flow_;
};

}  // namespace

std::optional<ResultFlow> follow_result(InstructionSet set, Bytes function, std::uint64_t start,
                                        std::uint64_t return_address) {
  return ResultFollower(set, function, start, return_address).follow();
}

}  // namespace memprof::decode
