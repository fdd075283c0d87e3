#pragma once

#include <zlib.h>

#include <iosfwd>
#include <string_view>

namespace memprof::render {

// Compresses to a stream a piece at a time. Throws Error.
class GzipWriter {
 public:
  explicit GzipWriter(std::ostream& out);
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;
  ~GzipWriter();

  void write(std::string_view bytes) { compress(bytes, Z_NO_FLUSH); }
  void finish() { compress({}, Z_FINISH); }

 private:
  void compress(std::string_view bytes, int flush);

  std::ostream& out_;
  z_stream stream_{};
};

}  // namespace memprof::render
