#include "memprof/capture/ring_sizes.h"

#include <algorithm>
#include <bit>
#include <string>

#include <fmt/format.h>

#include "memprof/backend/event_plan.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"

namespace memprof::capture {
namespace {

constexpr std::uint64_t kKiB = 1024;
constexpr std::uint64_t kMiB = 1024 * kKiB;

// Every user may lock this much for each CPU, unless kernel.perf_event_mlock_kb was lowered.
constexpr std::uint64_t kAllowedRingBytes = 512 * kKiB;
// Two seconds of timer samples, which outlasts the loading of a large binary.
constexpr std::uint64_t kRoomyRingBytes = 2 * kMiB;
constexpr std::uint64_t kRoomyTotalBytes = 64 * kMiB;
constexpr std::uint64_t kDefaultAuxBytes = 4 * kMiB;
constexpr std::uint64_t kSmallestUsefulBytes = 16 * kKiB;
// The SPE driver refuses an AUX ring of one page.
constexpr std::uint64_t kFewestAuxPages = 2;

std::optional<std::uint64_t> unit_bytes(std::string_view unit, std::uint64_t page_size) {
  if (unit.empty()) {
    return page_size;
  }
  const std::size_t power = std::string_view("bkmg").find(unit.front());
  const std::string_view rest = unit.substr(1);
  const bool well_spelled = rest.empty() || (power > 0 && (rest == "b" || rest == "ib"));
  if (power == std::string_view::npos || !well_spelled) {
    return std::nullopt;
  }
  return std::uint64_t{1} << (10 * power);
}

std::optional<std::uint64_t> parse_ring_size(std::string_view typed, std::uint64_t page_size) {
  const std::string text = to_lower(trim(typed));
  if (text.empty()) {
    return std::nullopt;
  }
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = parse_unsigned(text.substr(0, digits));
  const auto unit = unit_bytes(trim(std::string_view(text).substr(digits)), page_size);
  if (!count || !unit || *count == 0) {
    throw UsageError(fmt::format("'{}' is not a buffer size", typed),
                     "give -m a number of pages (-m 128) or a size (-m 4M)");
  }
  if (*count > kMaxRingBytes / *unit) {
    throw UsageError(fmt::format("a buffer of '{}' is over the limit of {} for each CPU", typed,
                                 size_text(kMaxRingBytes)),
                     "give -m less; a number with no unit counts pages");
  }
  return *count * *unit;
}

}  // namespace

RingRequest parse_ring_request(std::string_view text, std::uint64_t page_size) {
  const std::size_t comma = text.find(',');
  RingRequest request{.data = parse_ring_size(text.substr(0, comma), page_size)};
  if (comma != std::string_view::npos) {
    request.aux = parse_ring_size(text.substr(comma + 1), page_size);
  }
  if (!request.data && !request.aux) {
    throw UsageError("-m has no size", "give a number of pages (-m 128) or a size (-m 4M)");
  }
  return request;
}

RingSizes first_ring_sizes(const RingRequest& request, const RingDemand& demand) {
  const std::uint64_t roomy = std::clamp(std::bit_floor(kRoomyTotalBytes / demand.cpus),
                                         kAllowedRingBytes, kRoomyRingBytes);
  const std::uint64_t usual = demand.copies_stacks ? backend::stack_ring_bytes(demand.cpus)
                              : demand.traces      ? kAllowedRingBytes
                                                   : roomy;
  RingSizes sizes{.data = std::bit_ceil(std::max(request.data.value_or(usual), demand.page_size))};
  if (demand.traces) {
    sizes.aux = std::bit_ceil(
        std::max(request.aux.value_or(kDefaultAuxBytes), kFewestAuxPages * demand.page_size));
  }
  // Nothing limits root, and rings cannot be swapped out: leave the machine most of its memory.
  while ((sizes.data + sizes.aux) * demand.cpus > demand.memory_size / 4) {
    const auto smaller = smaller_ring_sizes(sizes, demand.page_size);
    if (!smaller) {
      break;
    }
    sizes = *smaller;
  }
  return sizes;
}

std::optional<RingSizes> smaller_ring_sizes(RingSizes sizes, std::uint64_t page_size) {
  const bool data_can_shrink = sizes.data > std::max(kSmallestUsefulBytes, page_size);
  const bool aux_can_shrink =
      sizes.aux > std::max(kSmallestUsefulBytes, kFewestAuxPages * page_size);
  // A trace needs the room more than the few records that go with it, so it stays the larger.
  if (aux_can_shrink && (sizes.aux > 2 * sizes.data || !data_can_shrink)) {
    return RingSizes{.data = sizes.data, .aux = sizes.aux / 2};
  }
  if (data_can_shrink) {
    return RingSizes{.data = sizes.data / 2, .aux = sizes.aux};
  }
  return std::nullopt;
}

}  // namespace memprof::capture
