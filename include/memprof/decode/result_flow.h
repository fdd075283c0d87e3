#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/base/bytes.h"
#include "memprof/decode/instruction.h"

namespace memprof::decode {

// What a function does with the pointer that one of its calls gives it, on any path. A pointer
// into the same memory counts as that pointer.
struct ResultFlow {
  enum class Returned : std::uint8_t {
    kNo,
    kPerhaps,  // it returns what another function or some bit operation makes of it
    kYes,
  };

  Returned returned = Returned::kNo;
  // The instructions that store it outside the stack and outside the memory that it points to,
  // or take it out of sight into a vector register.
  std::vector<std::uint64_t> kept_at;
  std::size_t stores_through = 0;  // how many instructions write to that memory
  // One of the call's first two arguments is one of the function's own, and was not scaled.
  bool passes_argument_on = false;
};

// `function` is the code at the ELF address `start`. Nothing if it cannot be followed, which
// includes a call that may give its result through an argument. Safe on any bytes, and bounded.
std::optional<ResultFlow> follow_result(InstructionSet set, Bytes function, std::uint64_t start,
                                        std::uint64_t return_address);

}  // namespace memprof::decode
