#include "compressor.h"

#include <algorithm>
#include <array>
#include <new>

#include "file_format.h"
#include "memprof/abi/record.h"

namespace memprof::perfdata {
namespace {

constexpr std::uint32_t kZstdLevel = 1;
// So much fits in one record even if it does not compress.
constexpr std::size_t kSliceSize = 60 << 10;
static_assert(ZSTD_COMPRESSBOUND(kSliceSize) < kLongestPayload);
// The buffer that perf is to inflate a record into.
constexpr std::uint32_t kInflatedRecordLimit = 512 << 10;

}  // namespace

Compressor::Compressor() : stream_(ZSTD_createCCtx(), ZSTD_freeCCtx), scratch_(kLongestPayload) {
  if (!stream_) {
    throw std::bad_alloc();
  }
  ZSTD_CCtx_setParameter(stream_.get(), ZSTD_c_compressionLevel, kZstdLevel);
}

void Compressor::compress(Bytes records, ByteBuffer& out) {
  while (!records.empty()) {
    ZSTD_inBuffer input{records.data(), std::min(records.size(), kSliceSize), 0};
    ZSTD_outBuffer output{scratch_.data(), scratch_.size(), 0};
    // With room for the worst case, only a failed allocation leaves anything unflushed.
    if (ZSTD_compressStream2(stream_.get(), &output, &input, ZSTD_e_flush) != 0) {
      throw std::bad_alloc();
    }
    // Not padded: a reader would take the padding for part of the stream.
    out.put(abi::RecordHeader{abi::RecordType::kCompressed, 0,
                              static_cast<std::uint16_t>(sizeof(abi::RecordHeader) + output.pos)});
    out.append(Bytes(scratch_).first(output.pos));
    records = records.subspan(input.size);
    bytes_in_ += input.size;
    bytes_out_ += output.pos;
  }
}

ByteBuffer Compressor::feature() const {
  const auto ratio = static_cast<std::uint32_t>(bytes_out_ == 0 ? 0 : bytes_in_ / bytes_out_);
  ByteBuffer out;
  out.put(std::array<std::uint32_t, 5>{0, kZstd, kZstdLevel, ratio, kInflatedRecordLimit});
  return out;
}

}  // namespace memprof::perfdata
