#include "chase.h"

#include <algorithm>
#include <array>

namespace memprof::decode {
namespace {

constexpr std::size_t kMostChaseSteps = 256;

// The places that hold what one register held just after the load.
class Copies {
 public:
  explicit Copies(std::optional<Register> original)
      : original_(original), registers_(original ? bit(*original) : 0) {}

  bool are_gone() const { return original_ && registers_ == 0 && !slot_; }
  bool are_home() const { return !original_ || holds(*original_); }

  void apply(const Effect& effect, const CallingConvention& convention) {
    if (effect.bytes_stored != 0 && effect.address == slot_) {
      slot_.reset();
    }
    for (const Operation& operation : effect.operations()) {
      apply(operation, stack_slot(effect, operation, convention));
    }
    forget(effect.clobbered | (effect.control == Control::kCall ? convention.clobbered : 0));
  }

  bool operator==(const Copies&) const = default;

 private:
  static std::uint64_t bit(Register which) { return std::uint64_t{1} << which; }
  bool holds(Register which) const { return (registers_ & bit(which)) != 0; }

  static std::optional<RegisterSum> stack_slot(const Effect& effect, const Operation& operation,
                                               const CallingConvention& convention) {
    const RegisterSum place = effect.address.value_or(RegisterSum{});
    const bool is_in_frame =
        place.base == convention.stack_pointer || place.base == convention.frame_pointer;
    return is_in_frame && !place.index && operation.operands.constant == 0 ? effect.address
                                                                           : std::nullopt;
  }

  // A change of width counts as a copy: it leaves any index that is in range as it was.
  bool is_copied_by(const RegisterSum& sum) const {
    if (sum.constant != 0 || sum.base.has_value() == sum.index.has_value()) {
      return false;
    }
    return sum.base ? holds(*sum.base) : sum.scale == 1 && holds(*sum.index);
  }

  void apply(const Operation& operation, const std::optional<RegisterSum>& slot) {
    using enum Operation::Kind;
    if (operation.kind == kStore) {
      slot_ = slot && holds(operation.target) ? slot : slot_;
      return;
    }
    const bool copies = operation.kind == kLoad
                            ? slot && slot == slot_
                            : operation.kind == kSum && is_copied_by(operation.operands);
    forget(bit(operation.target));
    registers_ |= copies ? bit(operation.target) : 0;
  }

  void forget(std::uint64_t written) {
    registers_ &= ~written;
    if (slot_ && (written & bit(*slot_->base)) != 0) {
      slot_.reset();
    }
  }

  std::optional<Register> original_;
  std::uint64_t registers_;
  std::optional<RegisterSum> slot_;
};

struct ChaseStep {
  std::uint64_t address;
  std::array<Copies, 2> values;  // of the base and the index

  bool operator==(const ChaseStep&) const = default;
};

}  // namespace

// One such path is enough, whatever the others do: a list's walk also has a way out, and may be
// entered again from there. The path shows that the load's result is of the kind that it loads
// from.
bool is_chase(InstructionSet set, const FunctionLayout& function, std::size_t offset) {
  const auto effect_at = [&](std::uint64_t address) {
    return decode_effect(set, Bytes(function.code).subspan(address - function.range.start),
                         address);
  };
  const std::uint64_t load_address = function.range.start + offset;
  const std::optional<Effect> load = effect_at(load_address);
  if (!load || !load->address) {
    return false;
  }
  std::vector<ChaseStep> steps;
  const auto reach = [&](const ChaseStep& step) {
    if (function.range.contains(step.address) &&
        std::ranges::none_of(step.values, &Copies::are_gone) &&
        std::ranges::find(steps, step) == steps.end()) {
      steps.push_back(step);
    }
  };
  reach({load_address + load->length, {Copies(load->address->base), Copies(load->address->index)}});
  for (std::size_t next = 0; next < std::min(steps.size(), kMostChaseSteps); ++next) {
    auto [address, values] = steps[next];
    if (address == load_address && std::ranges::all_of(values, &Copies::are_home)) {
      return true;
    }
    const std::optional<Effect> effect = effect_at(address);
    if (address == load_address || !effect) {
      continue;
    }
    for (Copies& value : values) {
      value.apply(*effect, calling_convention(set));
    }
    const Control control = effect->control;
    if (effect->target && control != Control::kCall) {
      reach({*effect->target, values});
    }
    if (control != Control::kJump && control != Control::kReturn && control != Control::kTrap) {
      reach({address + effect->length, values});
    }
  }
  return false;
}

}  // namespace memprof::decode
