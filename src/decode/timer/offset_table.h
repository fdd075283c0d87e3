#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "memprof/decode/code_image.h"

namespace memprof::decode {

// A possible jump table. Each entry leads to base + (entry << shift).
struct OffsetTable {
  AddressRange range;
  std::uint64_t base = 0;
  unsigned entry_bytes = 4;
  bool is_signed = true;
  unsigned shift = 0;
};

// Code does not say where a table ends, but it ends before the next thing that code refers to.
AddressRange table_extent(std::uint64_t start, std::span<const std::uint64_t> sorted_references);

// Visits each entry's target, until `visit` says that one cannot be a target.
void follow_table(const CodeImage& image, const OffsetTable& table,
                  const std::function<bool(std::uint64_t)>& visit);

}  // namespace memprof::decode
