#pragma once

#include <cstdint>
#include <span>

#include "sites.h"

namespace memprof::c2c {

// One worker's way to the Touch::flags of samples.
class FlagReader {
 public:
  explicit FlagReader(std::span<const access::EventTraits> events) : events_(events) {}

  std::uint8_t read(report::KeyReader& reader, CodeReader& code, const access::Access& access);

 private:
  std::span<const access::EventTraits> events_;
  Memo<std::uint8_t> by_source_;
};

}  // namespace memprof::c2c
