#include "memprof/decode/memory_operand.h"

namespace memprof::decode {
namespace {

std::uint64_t extend_index(std::uint64_t value, IndexWidth width) {
  switch (width) {
    case IndexWidth::kUnsigned32:
      return static_cast<std::uint32_t>(value);
    case IndexWidth::kSigned32:
      return static_cast<std::uint64_t>(static_cast<std::int32_t>(value));
    case IndexWidth::kFull:
      break;
  }
  return value;
}

}  // namespace

std::optional<std::uint64_t> register_value(Bytes registers, RegisterSlot slot) {
  if (slot >= registers.size() / sizeof(std::uint64_t)) {
    return std::nullopt;
  }
  return load<std::uint64_t>(&registers[slot * sizeof(std::uint64_t)]);
}

std::optional<std::uint64_t> MemoryOperand::address(Bytes registers, std::uint64_t pc) const {
  const auto base_value = base ? register_value(registers, *base) : (pc_relative ? pc : 0);
  const auto index_value = index ? register_value(registers, *index) : 0;
  if (!base_value || !index_value) {
    return std::nullopt;
  }
  const std::uint64_t scaled =
      extend_index(*index_value, index_width) * static_cast<std::uint64_t>(scale);
  return (*base_value + scaled + static_cast<std::uint64_t>(displacement)) & address_mask;
}

}  // namespace memprof::decode
