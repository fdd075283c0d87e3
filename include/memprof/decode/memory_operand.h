#pragma once

#include <cstdint>
#include <optional>

#include "memprof/base/bytes.h"

namespace memprof::decode {

// A register's position among the words of a sample: see abi/user_registers.h.
using RegisterSlot = std::uint8_t;

// Nothing if the sample is too short to hold the register.
std::optional<std::uint64_t> register_value(Bytes registers, RegisterSlot slot);

enum class IndexWidth : std::uint8_t { kFull, kUnsigned32, kSigned32 };

// (base + index * scale + displacement) & address_mask
struct MemoryOperand {
  std::optional<RegisterSlot> base;
  std::optional<RegisterSlot> index;
  IndexWidth index_width = IndexWidth::kFull;
  std::int8_t scale = 1;
  bool pc_relative = false;  // the base is the address of the instruction's first byte
  std::int64_t displacement = 0;
  std::uint64_t address_mask = UINT64_MAX;

  // Nothing if `registers` lacks one that is needed.
  std::optional<std::uint64_t> address(Bytes registers, std::uint64_t pc) const;
};

}  // namespace memprof::decode
