#include <algorithm>
#include <bit>
#include <set>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "rules.h"
#include "site_group.h"

namespace memprof::advice {
namespace {

using abi::LineUse;
using symbols::Language;

// Prefetches keep about this many misses in flight. Near that, they only add instructions.
constexpr double kMostInFlight = 16;
constexpr double kAlreadyOverlapped = 10;
// How far a core gets past a miss, for where that cannot be measured.
constexpr double kWindowInstructions = 150;
// Above this share of hits, a line that is at hand says nothing of overlap.
constexpr double kMostChanceHits = 0.6;
// A long iteration does part of its work during the miss, and that work stays.
constexpr double kLongIteration = 300;
constexpr std::int64_t kLineBytes = 64;
constexpr std::int64_t kLargestElement = 256;

struct Overlap {
  double in_flight = 1;
  double interval = 0;  // instructions from one miss to the next; zero if they are too far apart
};

// A tick comes as a miss completes. By then the core has also fetched the lines of those that it
// overlapped with, so a burst finds them at hand, up to the first that it had not begun.
Overlap overlap_of(const WaitSite& site, std::uint64_t slowest_cached) {
  std::set<const perfdata::BurstLines*> bursts;
  for (const access::Fetch& fetch : site.fetches) {
    bursts.insert(fetch.burst);
  }
  std::uint64_t timed_bursts = 0;
  std::uint64_t leading = 0;
  std::uint64_t later = 0;
  std::uint64_t later_hits = 0;
  std::uint64_t gaps = 0;
  std::uint64_t instructions = 0;
  for (const perfdata::BurstLines* const burst : bursts) {
    const bool is_timed = std::ranges::any_of(burst->lines, &LineUse::cycles);
    const LineUse* last = nullptr;
    bool has_missed = false;
    for (const LineUse& use : burst->lines) {
      if (use.has(LineUse::kInScan)) {
        continue;
      }
      if (const LineUse* const before = std::exchange(last, &use)) {
        ++gaps;
        instructions += static_cast<std::uint16_t>(use.instruction - before->instruction);
      }
      const bool is_hit = use.cycles <= slowest_cached;
      if (use.cycles != 0) {
        (has_missed ? later_hits : leading) += is_hit ? 1 : 0;
        later += has_missed ? 1 : 0;
        has_missed |= !is_hit;
      }
    }
    timed_bursts += is_timed ? 1 : 0;
  }
  Overlap overlap{.interval = ratio_of(instructions, gaps)};
  const double chance = ratio_of(later_hits, later);
  if (later >= timed_bursts && timed_bursts != 0 && chance <= kMostChanceHits) {
    overlap.in_flight = 1 + std::max(ratio_of(leading, timed_bursts) - chance / (1 - chance), 0.0);
  } else if (overlap.interval != 0) {
    overlap.in_flight = std::max(kWindowInstructions / overlap.interval, 1.0);
  }
  return overlap;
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
  const auto middle = extents.begin() + static_cast<std::ptrdiff_t>(extents.size() / 2);
  std::ranges::nth_element(extents, middle);
  return *middle;
}

std::string prefetch_code(Language language, unsigned ahead, std::int64_t extent) {
  std::vector<std::int64_t> offsets{0};
  // A few bytes seldom straddle two lines.
  for (std::int64_t offset = kLineBytes; extent > kLineBytes / 4 && offsets.back() < extent - 1;
       offset += kLineBytes) {
    offsets.push_back(std::min(offset, extent - 1));
  }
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
      "{}, prefetch what it will need {} iterations from now. If that is not known yet, work out a "
      "batch of addresses first.",
      is_in_loop ? "Before this access" : "In the loop that leads here", ahead);
  finding.code = prefetch_code(language, ahead, usual_extent(site));
}

bool could_be_prefetched(const WaitSite& site) {
  return site.fetched.pattern == access::Pattern::kRandom && !site.fetched.is_prefetched &&
         !site.code.is_runtime;
}

}  // namespace

void advise_prefetch(Inquiry& inquiry) {
  const auto times = inquiry.query.profile().level_times();
  for (const SiteGroup& group :
       group_faults(inquiry.survey, could_be_prefetched, &WaitSite::data_key)) {
    const WaitSite& site = group.top();
    const Overlap overlap = overlap_of(site, times ? times->l3_limit : 0);
    if (overlap.in_flight >= kAlreadyOverlapped) {
      continue;
    }
    Finding& finding = inquiry.findings.emplace_back(group.finding(Kind::kPrefetch));
    const bool is_long = overlap.interval == 0 || overlap.interval > kLongIteration;
    const double saved = (1 - overlap.in_flight / kMostInFlight) * (is_long ? 0.78 : 0.98);
    finding.gain = part_of(group.miss_ns, saved - 0.25, saved + 0.25);
    finding.evidence = fmt::format(
        "The addresses are scattered, and none comes from an earlier miss. Yet {}{}.",
        overlap.in_flight < 1.5
            ? "the misses are taken one at a time"
            : fmt::format("only about {:.0f} misses are in flight at once", overlap.in_flight),
        overlap.interval == 0
            ? ""
            : fmt::format(", with some {:.0f} instructions between them", overlap.interval));
    describe_edit(finding, site, overlap);
  }
}

}  // namespace memprof::advice
