#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <zstd.h>

#include "memprof/base/bytes.h"

namespace memprof::perfdata {

// Turns records into COMPRESSED records, which together are one zstd stream.
class Compressor {
 public:
  Compressor();

  // All of `records` can be inflated from what this appends to `out`.
  void compress(Bytes records, ByteBuffer& out);

  // The payload of the feature that tells perf how to inflate them.
  ByteBuffer feature() const;

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> stream_;
  std::vector<std::byte> scratch_;
  std::uint64_t bytes_in_ = 0;
  std::uint64_t bytes_out_ = 0;
};

}  // namespace memprof::perfdata
