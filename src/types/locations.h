#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "memprof/decode/effect.h"
#include "memprof/symbols/die.h"

namespace memprof::types {

using symbols::Die;

// A piece of a variable, in the few forms of DWARF expression that one register decides.
struct Location {
  enum class Base : std::uint8_t {
    kRegister,
    kRegisterAtEntry,
    kFrameAddress,  // DWARF's CFA
  };

  Base base = Base::kRegister;
  decode::Register number = 0;
  std::uint64_t offset = 0;
  bool is_address = false;  // the sum is where the piece is, and not its value

  std::uint64_t piece_offset = 0;
  std::optional<std::uint64_t> piece_size;  // unless it is the whole variable
};

// The pieces that have such a form. `frame_base` is what DW_OP_fbreg counts from.
std::vector<Location> parse_location(Dwarf_Attribute& attribute, std::span<const Dwarf_Op> ops,
                                     const std::optional<Location>& frame_base);

std::optional<Location> frame_base_of(const Die& function);

}  // namespace memprof::types
