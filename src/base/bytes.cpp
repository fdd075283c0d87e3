#include "memprof/base/bytes.h"

namespace memprof {

void ByteBuffer::append(Bytes bytes) { bytes_.insert(bytes_.end(), bytes.begin(), bytes.end()); }

void ByteBuffer::append_terminated(std::string_view text, std::size_t alignment) {
  append(std::as_bytes(std::span(text)));
  append_zeros(round_up(text.size() + 1, alignment) - text.size());
}

void ByteBuffer::append_zeros(std::size_t count) { bytes_.resize(bytes_.size() + count); }

}  // namespace memprof
