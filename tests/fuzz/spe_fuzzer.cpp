// The input is a byte that chooses the CPU, a byte that is the size of a piece, and an SPE trace.

#include <algorithm>
#include <array>
#include <vector>

#include "memprof/decode/spe_decoder.h"
#include "require.h"

namespace memprof::fuzz {
namespace {

// One CPU for each table of data sources: none, Neoverse N1, AmpereOne and HiSilicon.
constexpr auto kMidrs = std::to_array<std::uint64_t>({0, 0x410fd0c0, 0xc00fac40, 0x480fd060});

struct Decoded {
  std::vector<decode::SpeRecord> records;
  std::uint64_t discarded = 0;

  bool operator==(const Decoded&) const = default;
};

// Each piece says that it starts `stride` bytes after the one before.
Decoded decode_pieces(std::uint64_t midr, Bytes trace, std::size_t piece_size,
                      std::uint64_t stride) {
  decode::SpeDecoder decoder(midr);
  Decoded decoded;
  for (std::uint64_t offset = 0; !trace.empty(); offset += stride) {
    const Bytes piece = trace.first(std::min(piece_size, trace.size()));
    decoder.feed(offset, piece, decoded.records);
    trace = trace.subspan(piece.size());
  }
  decoder.finish(decoded.records);
  decoded.discarded = decoder.discarded();
  return decoded;
}

void check_trace(Bytes input) {
  ByteCursor cursor(input);
  const std::uint64_t midr = kMidrs.at(cursor.read<std::uint8_t>() % kMidrs.size());
  const std::size_t piece_size = cursor.read<std::uint8_t>() + 1U;
  const Bytes trace = cursor.rest();

  const Decoded whole = decode_pieces(midr, trace, trace.size(), 0);
  require(decode_pieces(midr, trace, piece_size, piece_size) == whole,
          "a trace decodes the same wherever it is cut");
  for (const decode::SpeRecord& record : whole.records) {
    require(record.is_memory || record.data_src == 0, "only an access has a data source");
  }
  // Gaps, overlaps, and offsets that wrap round.
  for (const std::uint64_t stride : {piece_size + 3, piece_size - 1, UINT64_MAX / 2}) {
    const Decoded broken = decode_pieces(midr, trace, piece_size, stride);
    require(broken.records.size() + broken.discarded <= trace.size(),
            "no record is made of nothing");
  }
}

}  // namespace
}  // namespace memprof::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  memprof::fuzz::check_trace(std::as_bytes(std::span(data, size)));
  return 0;
}
