#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <span>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "rules/rules.h"
#include "site_group.h"

namespace memprof::advice {
namespace {

using abi::LineUse;
using symbols::Language;

// Prefetches keep as many misses in flight as a core has room for, or up to this many fewer.
constexpr double kMostUnusedRoom = 6;
// With less room to spare than this, they cost as much as they save.
constexpr double kLeastSpareRoom = 3;
// A load that took this long was interrupted.
constexpr std::uint16_t kInterruptedCycles = 5000;
constexpr std::ptrdiff_t kHitsAfterStray = 4;
// No core runs much further ahead of a miss, in instructions.
constexpr double kLargestWindow = 450;
// Any core overlaps enough of the misses that are fewer instructions apart, unless they are atomic
// or wait for each other.
constexpr double kDenseInterval = 10;
// A long iteration does part of its work during the miss, and that work stays.
constexpr double kLongIteration = 300;
// If one address in every few comes from a miss, none is known many iterations ahead.
constexpr double kMostDependent = 0.2;
constexpr std::uint8_t kMostStages = 3;
constexpr std::ptrdiff_t kFetchesPerDeepOne = 10;
constexpr std::int64_t kLineBytes = access::kFetchedLineBytes;
constexpr std::int64_t kLargestElement = 256;

template <typename Number>
Number median_of(std::vector<Number>& numbers) {
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::ranges::nth_element(numbers, middle);
  return *middle;
}

bool is_scattered(const LineUse& use) { return !use.has(LineUse::kInScan); }

struct Overlap {
  double in_flight = 1;
  double interval = 0;  // instructions from one miss to the next; zero if they are too far apart
};

// A tick comes as a miss completes. By then the core has fetched the lines of the instructions that
// it had run ahead to, so a burst finds those at hand. Its first miss shows how far the core got,
// and the later ones how many misses so many instructions have. In a short loop the core gets past
// nearly all the lines that are noted, so the later ones say little. But then the number of lines
// before the first miss says enough.
Overlap overlap_of(const WaitSite& site, std::uint64_t slowest_hit) {
  std::set<const perfdata::BurstLines*> bursts;
  for (const access::Fetch& fetch : site.fetches) {
    bursts.insert(fetch.burst);
  }
  std::vector<std::uint64_t> reaches;
  std::vector<std::ptrdiff_t> lines_at_hand;
  std::uint64_t later_misses = 0;
  std::uint64_t later_instructions = 0;
  for (const perfdata::BurstLines* const burst : bursts) {
    const auto is_miss = [&](const LineUse& use) {
      return use.cycles > slowest_hit && use.cycles < kInterruptedCycles && is_scattered(use);
    };
    auto first = std::ranges::find_if(burst->lines, is_miss);
    // Where most loads miss, one that hits follow is a line that the tick itself evicted.
    const auto is_stray = [&](auto miss) {
      return burst->lines.end() - miss > kHitsAfterStray &&
             std::none_of(miss + 1, miss + 1 + kHitsAfterStray, is_miss);
    };
    while (site.miss_share > 0.5 && first != burst->lines.end() && is_stray(first)) {
      first = std::find_if(first + 1, burst->lines.end(), is_miss);
    }
    const LineUse& last = burst->lines.back();
    if (last.cycles != 0 || first != burst->lines.end()) {
      lines_at_hand.push_back(std::count_if(burst->lines.begin(), first, is_scattered));
    }
    if (first != burst->lines.end()) {
      reaches.push_back(first->instruction);
      later_misses +=
          static_cast<std::uint64_t>(std::count_if(first + 1, burst->lines.end(), is_miss));
      later_instructions += static_cast<std::uint16_t>(last.instruction - first->instruction);
    } else if (last.cycles != 0) {
      reaches.push_back(last.instruction);
    }
  }
  if (reaches.empty()) {
    return {};
  }
  const double least =
      std::max(site.miss_share * static_cast<double>(median_of(lines_at_hand)), 1.0);
  const double reach = std::min(static_cast<double>(median_of(reaches)), kLargestWindow);
  if (later_misses == 0) {
    return {least, least > 1 ? reach / least : 0};
  }
  const double interval = ratio_of(later_instructions, later_misses);
  const double in_flight = std::max(reach / std::max(interval, 1.0), least);
  return {in_flight, in_flight > 1 ? std::min(interval, reach / in_flight) : interval};
}

// How many bytes are usually used from the address on, if the same burst's lines are near it.
std::int64_t usual_extent(const WaitSite& site) {
  std::vector<std::int64_t> extents;
  for (const access::Fetch& fetch : site.fetches) {
    std::int64_t first = 0;
    std::int64_t end = 1;
    for (const LineUse& use : fetch.burst->lines) {
      const auto line =
          static_cast<std::int64_t>(use.address - use.address % kLineBytes - fetch.use->address);
      if (line > -kLargestElement && line < kLargestElement && use.used_bytes != 0) {
        first = std::min(first, line + std::countr_zero(use.used_bytes));
        end = std::max(end, line + static_cast<std::int64_t>(std::bit_width(use.used_bytes)));
      }
    }
    extents.push_back(end - first);
  }
  return median_of(extents);
}

// One in each line that an access of that extent may take.
std::vector<std::int64_t> prefetch_offsets(const WaitSite& site, std::int64_t extent) {
  std::vector<std::int64_t> offsets{0};
  while (offsets.back() + kLineBytes < extent) {
    offsets.push_back(offsets.back() + kLineBytes);
  }
  std::set<std::int64_t> places;
  for (const access::Fetch& fetch : site.fetches) {
    places.insert(static_cast<std::int64_t>(fetch.use->address % kLineBytes));
  }
  // A few bytes seldom straddle two lines.
  const std::int64_t rest = extent - offsets.back();
  if (places.size() == 1 ? *places.begin() + rest > kLineBytes : rest > kLineBytes / 4) {
    offsets.push_back(extent - 1);
  }
  return offsets;
}

std::string prefetch_code(Language language, unsigned ahead,
                          std::span<const std::int64_t> offsets) {
  std::string code = fmt::format(
      "// next is a pointer to the first byte that is needed {} iterations from now\n", ahead);
  for (const std::int64_t offset : offsets) {
    if (language == Language::kRust) {
      code += fmt::format("unsafe {{ _mm_prefetch::<_MM_HINT_T0>(next.cast::<i8>(){}) }};\n",
                          offset == 0 ? "" : fmt::format(".wrapping_add({})", offset));
    } else {
      code += offset == 0 ? "__builtin_prefetch(next);\n"
                          : fmt::format("__builtin_prefetch((const char*)next + {});\n", offset);
    }
  }
  return language == Language::kRust
             ? "use std::arch::x86_64::{_mm_prefetch, _MM_HINT_T0};\n" + code
             : code;
}

void describe_edit(Finding& finding, const WaitSite& site, const Overlap& overlap) {
  const Language language = site.code.language;
  const bool has_prefetch =
      language == Language::kC || language == Language::kCxx || language == Language::kRust;
  const bool is_in_loop =
      2 * std::ranges::count(site.fetches, 0, [](auto& fetch) { return fetch.use->step; }) <
      std::ssize(site.fetches);
  const unsigned ahead = is_in_loop && overlap.interval < kLongIteration ? 16 : 8;
  finding.summary =
      fmt::format("{} {}", has_prefetch && is_in_loop ? "Prefetching" : "Batching the look-ups",
                  site.code.place_phrase());
  if (!has_prefetch) {
    finding.edit = fmt::format(
        "Work in batches of {}: first load that many of these values in a loop that does nothing "
        "else, and then use them.",
        2 * ahead);
    return;
  }
  finding.edit = fmt::format(
      "In the loop that picks each address, prefetch what this access will need {} iterations from "
      "now. If that is not known yet, work out a batch of addresses first.",
      ahead);
  finding.code = prefetch_code(language, ahead, prefetch_offsets(site, usual_extent(site)));
}

void name_other_objects(Finding& finding, const SiteGroup& group) {
  constexpr std::uint64_t kWaitPerLeastNamed = 20;
  std::set<std::string> named{group.top().object_name};
  for (const WaitSite* const site : group.sites) {
    if (site->miss_ns() >= group.miss_ns / kWaitPerLeastNamed && !site->object_name.empty() &&
        named.insert(site->object_name).second) {
      finding.edit += fmt::format(" Do the same for the access {} to {}.",
                                  site->code.place_phrase(), site->object_name);
    }
  }
}

// A burst may end its notes before it comes to a line whose prefetch it saw. But random lines that
// are already on their way were asked for by the program.
bool is_prefetched(const WaitSite& site) {
  return site.fetched.is_prefetched ||
         2 * site.wait_for({access::Cause::kBandwidth}) > site.miss_ns();
}

// Its index comes from another miss, but that chain is short and starts afresh each time, as in a
// search of a graph that is kept in arrays. Each link can be prefetched a little after the last.
bool needs_stages(const WaitSite& site) {
  const auto deep = std::ranges::count_if(
      site.fetches, [](const access::Fetch& fetch) { return fetch.use->depth > kMostStages; });
  return site.fetched.dependent >= kMostDependent && site.fetched.self_fed < kMostDependent &&
         site.looks_up_array() && kFetchesPerDeepOne * deep < std::ssize(site.fetches);
}

bool could_be_prefetched(const WaitSite& site) {
  const bool is_independent =
      site.fetched.pattern == access::Pattern::kRandom && site.fetched.dependent < kMostDependent;
  return (is_independent || (site.fetched.stride == 0 && needs_stages(site))) &&
         !is_prefetched(site) && !site.code.is_runtime;
}

}  // namespace

void advise_prefetch(Inquiry& inquiry) {
  const auto times = inquiry.query.profile().level_times().value_or(perfdata::LevelTimes());
  const double at_best = times.room_for_misses();
  const double at_worst = at_best - kMostUnusedRoom;
  // The misses of one iteration hide each other, so to prefetch only some of them saves little.
  for (const SiteGroup& group :
       group_faults(inquiry.survey, could_be_prefetched, by_loop(inquiry.survey))) {
    const WaitSite& site = group.top();
    const bool waits_for_l3 =
        site.wait_for({access::Cause::kL3}) > site.wait_for({access::Cause::kRam});
    const Overlap overlap = overlap_of(site, waits_for_l3 ? times.l2_limit : times.l3_limit);
    // What is left then is the odd line beyond the prefetched one.
    const bool has_prefetch = std::ranges::any_of(group.sites, [&](const WaitSite* other) {
      return other->fetched.is_prefetched && other->object_name == site.object_name;
    });
    const bool is_atomic = abi::DataSource::unpack(site.example.data_src).lock == abi::kLockLocked;
    const bool has_stages =
        std::ranges::any_of(group.sites, [](const WaitSite* each) { return needs_stages(*each); });
    const bool is_dense =
        overlap.interval != 0 && overlap.interval < kDenseInterval && !is_atomic && !has_stages;
    if (has_prefetch || is_dense || overlap.in_flight >= at_best - kLeastSpareRoom) {
      continue;
    }
    Finding& finding = inquiry.findings.emplace_back(group.finding(Kind::kPrefetch));
    const bool is_long = overlap.interval == 0 || overlap.interval > kLongIteration;
    // Each miss gets slower as more are in flight, and the work that they hid comes to light. So
    // the wait falls only by the root of their number.
    const auto saved = [&](double in_flight) {
      return (1 - std::sqrt(overlap.in_flight / in_flight)) * (is_long ? 0.78 : 0.98);
    };
    // A hit in L3 takes little longer than to work out its address a second time.
    const double least = overlap.in_flight < at_worst
                             ? std::max(saved(at_worst) - 0.15, 0.15) / (waits_for_l3 ? 2 : 1)
                             : 0;
    // A prefetch waits for its page walk, so those overlap only if the core holds several
    // iterations.
    const double walks = ratio_of(site.wait_for({access::Cause::kTlb}), site.miss_ns()) *
                         (is_long ? 1 : overlap.interval / kLongIteration);
    finding.gain =
        part_of(group.miss_ns, least * (1 - walks), std::min(saved(at_best) + 0.3, 1 - walks / 2));
    finding.evidence = fmt::format(
        "The addresses are scattered, and {}. Yet {}{}.",
        has_stages ? "each needs at most a few earlier misses" : "none comes from an earlier miss",
        overlap.in_flight < 1.5
            ? "the misses are taken one at a time"
            : fmt::format("only about {:.0f} misses are in flight at once", overlap.in_flight),
        overlap.interval == 0
            ? ""
            : fmt::format(", with some {:.0f} instructions between them", overlap.interval));
    describe_edit(finding, site, overlap);
    if (has_stages) {
      finding.edit +=
          " Where one load gives the index for another, prefetch in stages: each of them 8 "
          "iterations further ahead than the one that needs it.";
    }
    name_other_objects(finding, group);
  }
}

}  // namespace memprof::advice
