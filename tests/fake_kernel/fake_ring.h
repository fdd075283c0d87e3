#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "memprof/abi/control_page.h"
#include "memprof/base/bytes.h"

namespace memprof::test {

// The kernel's side of a ring and of its AUX buffer, in ordinary memory.
class FakeRing {
 public:
  // `size` includes the control page.
  explicit FakeRing(std::size_t size);

  abi::ControlPage& page();
  std::span<std::byte> bytes() { return std::as_writable_bytes(std::span(words_)); }
  std::span<std::byte> add_aux(std::size_t size);

  // These write all or nothing, and never over what has not been read.
  bool write(Bytes records);
  // A trace record never spans the wrap: zeros, which are padding packets, fill the gap.
  bool write_trace(Bytes record);

  bool has_unread_data();

  std::uint64_t unreported_losses = 0;
  std::uint64_t reported_aux_head = 0;

 private:
  std::vector<std::uint64_t> words_;
  std::vector<std::byte> aux_;
};

}  // namespace memprof::test
