#pragma once

#include <cstdint>

#include "evidence.h"
#include "sites.h"

namespace memprof::c2c {

// One worker's way to the Touch::flags of samples.
class FlagReader {
 public:
  explicit FlagReader(const EvidenceRule& rule) : rule_(rule) {}

  std::uint8_t read(query::KeyReader& reader, CodeReader& code, const access::Access& access);

 private:
  EvidenceRule rule_;
  Memo<std::uint8_t> by_source_;
};

}  // namespace memprof::c2c
