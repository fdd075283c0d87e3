#pragma once

#include <cstdint>

namespace memprof {

// `end` is one past the last byte. A range that does not end after its start is empty.
struct AddressRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  std::uint64_t size() const { return end - start; }
  bool contains(std::uint64_t address) const { return address >= start && address < end; }
};

}  // namespace memprof
