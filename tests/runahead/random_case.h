#pragma once

#include <ucontext.h>

#include <array>
#include <random>
#include <string>

#include <Zydis/Zydis.h>

#include "harness.h"

namespace memprof::runahead {

enum class Encoding : std::uint8_t { kOneByte, kEscaped, kX87, kVex, kEvex };

// Makes random instructions, and random states in which they touch only a window of memory.
class RandomCases {
 public:
  static constexpr unsigned kWindowBytes = 768;

  RandomCases(Encoding encoding, std::uint64_t seed);

  bool can_execute() const { return can_execute_; }
  // Writes an instruction and its data, and sets `context` to run it.
  void prepare(ucontext_t& context);

  const ZydisDisassembledInstruction& instruction() const { return instruction_; }
  std::string describe() const;
  std::uint8_t* window() const { return memory_.data() + kWindowOffset; }
  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

 private:
  static constexpr unsigned kWindowOffset = 3 * 4096 - kWindowBytes / 2;

  void draw_bytes();
  bool draw_instruction();
  std::uint64_t draw_integer();
  void fill(std::uint8_t* bytes, std::size_t size);
  void fill_vector_state(ucontext_t& context);
  void fill_x87_state(_libc_fpstate& state);
  void aim(const ZydisDecodedOperandMem& operand, ucontext_t& context);
  std::uint64_t draw_address();

  Encoding encoding_;
  std::mt19937_64 random_;
  CpuFeatures cpu_ = read_cpu_features();
  Mapping memory_;  // Its first page is the code.
  bool can_execute_;
  std::array<std::uint8_t, 24> bytes_{};
  ZydisDecoder decoder_{};
  ZydisDisassembledInstruction instruction_{};
  std::vector<std::uint8_t> pool_;
};

}  // namespace memprof::runahead
