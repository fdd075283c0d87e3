#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace memprof::abi {

inline constexpr std::uint64_t kCapUserTimeZero = 1U << 4;
inline constexpr std::uint64_t kCapUserTimeShort = 1U << 5;

// struct perf_event_mmap_page: the first page of a ring's mapping. The kernel writes it while we
// read, so heads, tails and `lock` are reached through std::atomic_ref.
struct ControlPage {
  std::uint32_t version;
  std::uint32_t compat_version;
  std::uint32_t lock;  // sequence count that guards the time fields
  std::uint32_t index;
  std::int64_t offset;
  std::uint64_t time_enabled;
  std::uint64_t time_running;
  std::uint64_t capabilities;
  std::uint16_t pmc_width;
  std::uint16_t time_shift;
  std::uint32_t time_mult;
  std::uint64_t time_offset;
  std::uint64_t time_zero;
  std::uint64_t size;
  std::uint64_t time_cycles;
  std::uint64_t time_mask;
  std::array<std::byte, 928> reserved;
  std::uint64_t data_head;
  std::uint64_t data_tail;
  std::uint64_t data_offset;
  std::uint64_t data_size;
  std::uint64_t aux_head;
  std::uint64_t aux_tail;
  std::uint64_t aux_offset;
  std::uint64_t aux_size;
};
static_assert(offsetof(ControlPage, time_mask) == 88 && offsetof(ControlPage, data_head) == 1024);

}  // namespace memprof::abi
