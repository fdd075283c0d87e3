#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/base/address_range.h"

namespace memprof::decode {

// A program or library, at the addresses that it was linked for.
class CodeImage {
 public:
  struct Segment {
    AddressRange range;  // only the bytes that are in the file
    bool executable = false;
  };

  virtual ~CodeImage() = default;

  virtual std::vector<Segment> segments() const = 0;
  // Fewer bytes where the segment ends or cannot be read.
  virtual std::vector<std::byte> read(std::uint64_t address, std::uint64_t size) const = 0;
  // The function, or the part of a split one, that holds `address`.
  virtual std::optional<AddressRange> function_at(std::uint64_t address) = 0;
};

}  // namespace memprof::decode
