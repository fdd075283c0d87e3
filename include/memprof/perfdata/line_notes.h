#pragma once

#include <cstdint>
#include <vector>

#include "memprof/abi/line_use.h"
#include "memprof/base/bytes.h"

namespace memprof::perfdata {

// The new lines of one burst, in the order in which its thread came to them.
struct BurstLines {
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint64_t time = 0;
  std::vector<abi::LineUse> lines;

  friend bool operator==(const BurstLines&, const BurstLines&) = default;
};

// Appends one record.
void encode_line_note(ByteBuffer& out, const BurstLines& burst);

}  // namespace memprof::perfdata
