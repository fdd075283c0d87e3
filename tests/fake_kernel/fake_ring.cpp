#include "fake_kernel/fake_ring.h"

#include <unistd.h>

namespace memprof::test {
namespace {

bool append_to_ring(std::span<std::byte> ring, std::uint64_t& head, std::uint64_t tail,
                    Bytes bytes) {
  // The kernel keeps a byte free, to tell a full ring from an empty one.
  if (head - tail + bytes.size() >= ring.size()) {
    return false;
  }
  for (const std::byte byte : bytes) {
    ring[head++ % ring.size()] = byte;
  }
  return true;
}

}  // namespace

FakeRing::FakeRing(std::size_t size) : words_(size / sizeof(std::uint64_t)) {
  page().data_offset = static_cast<std::uint64_t>(::getpagesize());
  page().data_size = size - page().data_offset;
}

abi::ControlPage& FakeRing::page() { return *reinterpret_cast<abi::ControlPage*>(words_.data()); }

std::span<std::byte> FakeRing::add_aux(std::size_t size) {
  aux_.resize(size);
  return aux_;
}

bool FakeRing::write(Bytes records) {
  return append_to_ring(bytes().subspan(page().data_offset), page().data_head, page().data_tail,
                        records);
}

bool FakeRing::write_trace(Bytes record) {
  if (aux_.empty()) {
    return false;
  }
  const std::size_t to_the_wrap = aux_.size() - page().aux_head % aux_.size();
  std::vector<std::byte> padded(to_the_wrap < record.size() ? to_the_wrap : 0);
  padded.insert(padded.end(), record.begin(), record.end());
  return append_to_ring(aux_, page().aux_head, page().aux_tail, padded);
}

bool FakeRing::has_unread_data() {
  return page().data_head != page().data_tail || page().aux_head != page().aux_tail;
}

}  // namespace memprof::test
