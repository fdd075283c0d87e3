#include "same_object.h"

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

// Whether the load at `offset` is in a loop that brings the registers of its address back to it as
// it left them, as in p = p->next. Those registers then give the address of its next access.
//
// This searches the paths from the load, breadth first, following the copies of each register to
// other registers and to a stack slot. One such path is enough, whatever the others do: a list's
// walk also has a way out, and may be entered again from there. The path shows that the load's
// result is of the kind that it loads from.
bool chases_pointer(InstructionSet set, const FunctionLayout& function, std::size_t offset) {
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
    if (effect->target && effect->control != Control::kCall) {
      reach({*effect->target, values});
    }
    if (effect->falls_through()) {
      reach({address + effect->length, values});
    }
  }
  return false;
}

// Lists end in null, or in a small number with a flag in it. Linux maps nothing below this.
constexpr std::uint64_t kLowestMappedAddress = 4096;

// Only a scaled index tells which of two registers is the pointer. Compilers fold the constant of
// a[i - 1] into the displacement, which then points before the array.
bool leaves_array_start(InstructionSet set, Bytes code, const MemoryOperand& operand) {
  const std::optional<Effect> effect = decode_effect(set, code, 0);
  return effect && effect->address && operand.base && operand.index && operand.scale > 1 &&
         operand.displacement >= 0 && !effect->writes(effect->address->base);
}

}  // namespace

std::optional<MemoryOperand> same_object_operand(InstructionSet set, const FunctionLayout& function,
                                                 std::size_t offset, MemoryOperand operand) {
  if (chases_pointer(set, function, offset)) {
    return operand;
  }
  if (leaves_array_start(set, Bytes(function.code).subspan(offset), operand)) {
    operand.index.reset();
    return operand;
  }
  return std::nullopt;
}

std::uint64_t same_object_address(const MemoryOperand& operand, Bytes registers) {
  if (operand.index) {
    // An index that was loaded as 32 bits may not have been extended yet.
    const std::uint64_t index = register_value(registers, *operand.index).value_or(0);
    if (static_cast<std::int64_t>(index) < 0 || index >> 31 == 1) {
      return 0;
    }
  }
  const std::uint64_t address = operand.address(registers, 0).value_or(0);
  const bool is_null =
      !operand.index &&
      address - static_cast<std::uint64_t>(operand.displacement) < kLowestMappedAddress;
  const bool is_in_user_space = address >= kLowestMappedAddress && address >> 56 == 0;
  return is_in_user_space && !is_null ? address : 0;
}

}  // namespace memprof::decode
