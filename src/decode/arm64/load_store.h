#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "encoding.h"

namespace memprof::decode::arm64 {

enum class Addressing : std::uint8_t {
  kOffset,        // [base, #offset]
  kPreIndex,      // [base, #offset]!
  kPostIndex,     // [base], #offset
  kPostRegister,  // [base], index
  kIndexed,       // [base, index, extend #shift]
  kLiteral,       // pc + offset
};

// Values of the option field.
enum class Extend : std::uint8_t { kUxtw = 2, kLsl = 3, kSxtw = 6, kSxtx = 7 };

// A load, store, atomic or prefetch, taken apart.
struct LoadStore {
  std::string mnemonic;
  std::string data;           // the operands before the address
  std::uint8_t op = 0;        // abi::kOpNone for a prefetch
  unsigned bytes = 0;         // moved in all
  std::uint32_t written = 0;  // a bit for each general register that gets a result
  Addressing addressing = Addressing::kOffset;
  std::uint8_t base = 0;
  std::int64_t offset = 0;
  std::uint8_t index = 0;
  Extend extend = Extend::kLsl;
  std::optional<unsigned> shift;
};

// Covers the base architecture, its atomics and Advanced SIMD. Nothing for any other word.
std::optional<LoadStore> parse_load_store(CodeWord word);

// Such as "x3", "wzr" or "q0".
std::string register_name(char bank, unsigned number);

}  // namespace memprof::decode::arm64
