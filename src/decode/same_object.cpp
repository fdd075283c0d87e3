#include "same_object.h"

#include <algorithm>

#include "chase.h"

namespace memprof::decode {
namespace {

// Lists end in null, or in a small number with a flag in it. Linux maps nothing below this.
constexpr std::uint64_t kLowestMappedAddress = 4096;

// Only a scaled index tells which of two registers is the pointer. Compilers fold the constant of
// a[i - 1] into the displacement, which then points before the array.
bool leaves_array_start(InstructionSet set, Bytes code, const MemoryOperand& operand) {
  const std::optional<Effect> effect = decode_effect(set, code, 0);
  if (!effect || !effect->address || !operand.base || !operand.index || operand.scale <= 1 ||
      operand.displacement < 0) {
    return false;
  }
  const Register base = *effect->address->base;
  return (effect->clobbered >> base & 1) == 0 &&
         std::ranges::count(effect->operations(), base, &Operation::target) == 0;
}

}  // namespace

std::optional<MemoryOperand> same_object_operand(InstructionSet set, const FunctionLayout& function,
                                                 std::size_t offset, MemoryOperand operand) {
  if (is_chase(set, function, offset)) {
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
