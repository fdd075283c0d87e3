#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace memprof::capture {

inline constexpr std::uint64_t kMaxRingBytes = 1 << 30;

// What -m asks for, in bytes.
struct RingRequest {
  std::optional<std::uint64_t> data;
  std::optional<std::uint64_t> aux;
};

// Reads perf's form, "DATA[,AUX]". Each is a count of pages, or a size that ends in B, K, M or G.
// Throws UsageError.
RingRequest parse_ring_request(std::string_view text, std::uint64_t page_size);

// The sizes of one CPU's rings in bytes, each a power of two pages. `aux` is zero with no trace.
struct RingSizes {
  std::uint64_t data = 0;
  std::uint64_t aux = 0;

  friend bool operator==(const RingSizes&, const RingSizes&) = default;
};

struct RingDemand {
  std::size_t cpus = 1;
  bool traces = false;
  bool copies_stacks = false;
  std::uint64_t page_size = 0;
  std::uint64_t memory_size = 0;  // of the machine
};

// What to try first. The locked-memory budget is not worked out, because it depends on
// capabilities and on the user's other recordings: the kernel is asked, and then asked for less.
RingSizes first_ring_sizes(const RingRequest& request, const RingDemand& demand);
// Halves one ring. Gives nothing once neither can be smaller and still be of use.
std::optional<RingSizes> smaller_ring_sizes(RingSizes sizes, std::uint64_t page_size);

}  // namespace memprof::capture
