#include "gzip_writer.h"

#include <array>
#include <ostream>

#include "memprof/base/error.h"

namespace memprof::render {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;  // 16 asks for gzip's wrapper in place of zlib's
constexpr int kGzipMemoryLevel = 8;

}  // namespace

GzipWriter::GzipWriter(std::ostream& out) : out_(out) {
  if (deflateInit2_(&stream_, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, kGzipMemoryLevel,
                    Z_DEFAULT_STRATEGY, ZLIB_VERSION, sizeof stream_) != Z_OK) {
    throw Error("cannot start to compress the output", "free some memory and try again");
  }
}

GzipWriter::~GzipWriter() { deflateEnd(&stream_); }

void GzipWriter::compress(std::string_view bytes, int flush) {
  stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_.avail_in = static_cast<uInt>(bytes.size());
  std::array<char, 1 << 16> piece;
  do {
    stream_.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream_.avail_out = piece.size();
    deflate(&stream_, flush);
    out_.write(piece.data(), static_cast<std::streamsize>(piece.size() - stream_.avail_out));
  } while (stream_.avail_out == 0);
}

}  // namespace memprof::render
