#include <algorithm>
#include <cmath>
#include <optional>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "memprof/table/table.h"
#include "rules/pages.h"

namespace memprof::advice {
namespace {

using perfdata::PageTrial;

// A block of less than two huge pages may hold no whole one.
constexpr std::uint64_t kLeastHugeBlockBytes = 4 << 20;
// Of the walks' saving, this much must pay for the slowest first touch.
constexpr double kCautiousOverMiddle = 0.85;

struct Estimate {
  double low = 0;
  double high = 0;

  double middle() const { return (low + high) / 2; }
};

std::string duration_text(double ns) {
  return table::duration_text(static_cast<std::uint64_t>(ns));
}

std::string subject_of(const PageUse& use) {
  return use.source == PageUse::Source::kAllocator ? "the heap" : use.object;
}

// Near 1 if the TLB can hold huge pages, and near 0 in a guest whose host has small ones.
double share_saved_in_trial(const PageTrial& trial) {
  return trial.small_walk_ps == 0
             ? 0
             : std::max(1 - ratio_of(trial.huge_walk_ps, trial.small_walk_ps), 0.0);
}

bool tlb_holds_huge_pages(const PageTrial& trial) { return share_saved_in_trial(trial) >= 0.5; }

// The trial's page tables are in the caches. Those of a large object are not, and a walk is then
// mostly two misses, in the guest's table and in the host's. Huge pages in the guest save the
// first.
Estimate walks_saved_ns(const PageUse& use, const PageTrial& trial, bool walks_are_timed) {
  constexpr double kCachedTablesBytes = 16 << 20;
  constexpr double kDoublingsToUncached = 5;
  constexpr double kGuestsShareOfWalk = 0.6;
  constexpr double kWalksShareOfMiss = 0.3;
  if (trial.small_walk_ps == 0) {
    return {};
  }
  const double uncached = std::clamp(
      std::log2(static_cast<double>(use.bytes) / kCachedTablesBytes) / kDoublingsToUncached, 0.0,
      1.0);
  const double in_trial = share_saved_in_trial(trial);
  const double walk_ns =
      static_cast<double>(use.walk_ns) +
      (walks_are_timed ? 0 : kWalksShareOfMiss * static_cast<double>(use.line_after_walk_ns));
  const double gone_ns = walk_ns * in_trial;
  const double shortened_ns = (walk_ns - gone_ns) * kGuestsShareOfWalk * uncached;
  // How a miss divides between its walk and its line is known only roughly. And a large L3 keeps
  // much of the guest's table.
  return {0.55 * gone_ns + 0.2 * shortened_ns, 1.6 * (gone_ns + shortened_ns)};
}

// Every huge page is cleared whole, however little of it is used. In a guest that gives free memory
// back, one costs far more if the host must provide it again, and the trial may have met either
// kind.
Estimate huge_faults_ns(const PageUse& use, const PageTrial& trial) {
  constexpr double kSmallFaultsPerKeptPage = 0.1;
  constexpr double kSmallFaultsPerReturnedPage = 4;
  Estimate each{static_cast<double>(trial.fastest_huge_fault_ns),
                static_cast<double>(trial.slowest_huge_fault_ns)};
  if (trial.returns_free_pages) {
    const auto small_ns = static_cast<double>(trial.small_faults_ns);
    const auto kept_ns = static_cast<double>(trial.kept_small_faults_ns);
    each.low = std::min(each.low, kSmallFaultsPerKeptPage * kept_ns);
    if (each.high < small_ns && !tlb_holds_huge_pages(trial)) {
      each.high = std::max(kSmallFaultsPerReturnedPage * kept_ns, small_ns);
    }
  }
  const double pages = ratio_of(use.allocated_bytes, trial.huge_page_bytes);
  return {pages * each.low, pages * each.high};
}

void advise_madvise(Finding& finding, const PageUse& use) {
  using symbols::Language;
  const std::string place = use.source == PageUse::Source::kVariable ? "at the start of the program"
                            : use.allocated.empty()
                                ? "where it is allocated"
                                : fmt::format("just after the allocation {}", use.allocated);
  finding.edit = fmt::format(
      "Ask for huge pages {}, before anything is written to it. Below, 'data' is its address and "
      "'bytes' its size.",
      place);
  if (use.language == Language::kRust) {
    finding.edit += " Make a Vec with with_capacity(), and fill it after this:";
    finding.code =
        "unsafe extern \"C\" {\n    fn madvise(start: usize, bytes: usize, advice: i32) -> "
        "i32;\n}\n"
        "unsafe { madvise(data.as_ptr() as usize & !4095, bytes, 14) }; // MADV_HUGEPAGE\n";
  } else if (use.language == Language::kGo) {
    finding.edit += " For a large slice:";
    finding.code =
        "syscall.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(&data[0])), bytes), "
        "syscall.MADV_HUGEPAGE)\n";
  } else {
    finding.edit += use.language == Language::kCxx
                        ? " For a std::vector, put that between reserve() and resize()."
                        : "";
    finding.code =
        "#include <stdint.h>\n#include <sys/mman.h>\nmadvise((void*)((uintptr_t)data & -4096), "
        "bytes, MADV_HUGEPAGE);\n";
  }
}

void advise_huge_edit(Finding& finding, const PageUse& use, const PageUses& uses) {
  const bool is_fortran = use.language == symbols::Language::kFortran;
  if (uses.runs_java && use.language != symbols::Language::kC &&
      use.source != PageUse::Source::kAllocator) {
    finding.edit = "Start the JVM with:";
    finding.code = "-XX:+UseTransparentHugePages\n";
  } else if (use.source != PageUse::Source::kAllocator && !is_fortran) {
    advise_madvise(finding, use);
  } else if (uses.has_jemalloc) {
    finding.edit = "Have jemalloc ask for huge pages. Run the program with:";
    finding.code = "MALLOC_CONF=thp:always\n";
  } else {
    finding.edit = fmt::format(
        "{}ave malloc ask for huge pages, which needs glibc 2.35, and may miss small blocks that "
        "other threads than the first allocate. Run the program with:",
        use.source == PageUse::Source::kVariable ? "Make the array allocatable, and h" : "H");
    finding.code = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1\n";
  }
}

std::string evidence_of_small_pages(const PageUse& use, const PageTrial& trial,
                                    bool walks_are_timed) {
  std::string text = fmt::format("The data takes {} in small pages.", size_text(use.bytes));
  if (const std::uint64_t miss_ns = use.walk_ns + (walks_are_timed ? 0 : use.line_after_walk_ns);
      miss_ns != 0 && trial.small_walk_ps != 0) {
    text +=
        fmt::format(" {} take {}.", walks_are_timed ? "TLB walks" : "Accesses that miss the TLB",
                    table::duration_text(miss_ns));
    text +=
        tlb_holds_huge_pages(trial)
            ? fmt::format(" In a trial on the recorded machine, huge pages saved {:.0f}% of that.",
                          100 * share_saved_in_trial(trial))
            : " In a trial on the recorded machine the TLB missed with huge pages too, as when a "
              "guest's host has small ones. So they only shorten each walk.";
  }
  const Estimate faults = huge_faults_ns(use, trial);
  return text +
         fmt::format(" The gain allows for the first touch, which took {} and would take {} to {}.",
                     table::duration_text(use.fault_ns), duration_text(faults.low),
                     duration_text(faults.high));
}

// One setting serves all of malloc's small blocks, so they make one finding, under the busiest's
// name.
std::vector<PageUse> candidates_for_huge_pages(const PageUses& uses) {
  std::vector<PageUse> candidates;
  std::optional<PageUse> small_blocks;
  for (const PageUse& use : uses.objects) {
    // Pages of unknown size are in a mapping that has some huge ones, or were never looked up.
    if (use.is_taken_again() ||
        use.on_small_pages_ns <= std::max(use.on_huge_pages_ns, use.wait_ns() / 4)) {
      continue;
    }
    if (use.source != PageUse::Source::kAllocator) {
      if ((use.largest_size != 0 ? use.largest_size : use.bytes) >= kLeastHugeBlockBytes) {
        candidates.push_back(use);
      }
    } else if (!small_blocks) {
      small_blocks = use;
    } else {
      small_blocks->fault_ns += use.fault_ns;
      small_blocks->walk_ns += use.walk_ns;
      small_blocks->line_after_walk_ns += use.line_after_walk_ns;
      // They lie among each other.
      small_blocks->bytes = small_blocks->allocated_bytes =
          std::max(small_blocks->bytes, use.bytes);
    }
  }
  if (small_blocks && small_blocks->bytes >= kLeastHugeBlockBytes) {
    candidates.push_back(*small_blocks);
  }
  return candidates;
}

}  // namespace

void advise_huge_pages(Inquiry& inquiry, const PageUses& uses) {
  const access::Profile& profile = inquiry.query.profile();
  const PageTrial& trial = profile.history().notes.counts.page_trial;
  for (const PageUse& use : candidates_for_huge_pages(uses)) {
    if (trial.slowest_huge_fault_ns == 0 || trial.huge_page_bytes == 0) {
      if (inquiry.may_matter(use.walk_ns / 2)) {
        inquiry.gaps.push_back(fmt::format(
            "{} waits for TLB walks, but what huge pages would save is not known. {}", use.object,
            trial.mode == "never"
                ? "They were off: set /sys/kernel/mm/transparent_hugepage/enabled to madvise, and "
                  "record again."
                : "Record again, on a machine that has transparent huge pages of 2 MiB to spare."));
        return;
      }
      continue;
    }
    const Estimate walks = walks_saved_ns(use, trial, profile.has_bursts());
    const Estimate faults = huge_faults_ns(use, trial);
    const auto fault_ns = static_cast<double>(use.fault_ns);
    if (kCautiousOverMiddle * walks.middle() + fault_ns <= faults.high) {
      const double at_best = walks.middle() + fault_ns - faults.low;
      if (at_best > 0 && inquiry.may_matter(static_cast<std::uint64_t>(at_best / 2))) {
        inquiry.gaps.push_back(fmt::format(
            "Huge pages for {} may save {}. But in a run this short their first touch could cost "
            "more than they save: up to {}. Try {} with 'memprof compare'.",
            subject_of(use), duration_text(at_best), duration_text(faults.high),
            use.source == PageUse::Source::kAllocator ? "the allocator's setting for them"
                                                      : "madvise(MADV_HUGEPAGE)"));
      }
      continue;
    }
    Finding finding = finding_for(use, Kind::kHugePages);
    // The two are unrelated, so their extremes seldom meet.
    const double middle = walks.middle() + fault_ns - faults.middle();
    const double spread = std::hypot(walks.high - walks.middle(), faults.high - faults.middle());
    finding.gain = {static_cast<std::uint64_t>(std::max(middle - spread, 0.0)),
                    static_cast<std::uint64_t>(middle + spread)};
    finding.summary = "Huge pages for " + subject_of(use);
    finding.evidence = evidence_of_small_pages(use, trial, profile.has_bursts());
    advise_huge_edit(finding, use, uses);
    inquiry.findings.push_back(std::move(finding));
  }
}

}  // namespace memprof::advice
