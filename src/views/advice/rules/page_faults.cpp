#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/table/table.h"
#include "rules/pages.h"

namespace memprof::advice {
namespace {

using symbols::Language;

double repeated_fault_ns(const PageUse& use) {
  return use.is_taken_again() ? use.repeated_share * static_cast<double>(use.fault_ns) : 0;
}

// The faults go, and so does the time to give the pages back. But the kernel had cleared each page
// and left it in the caches, so the program takes on the misses, and the clearing if it needs
// zeros.
Gain gain_of_reuse(const PageUse& use, double removed_ns, double ns_per_faulted_byte) {
  constexpr std::uint64_t kCachedBytes = 8 << 20;
  constexpr double kSlowNsPerByte = 0.12;
  constexpr double kFastNsPerByte = 0.02;
  constexpr double kLeastRemoved = 0.85;
  const bool is_cached = use.bytes <= kCachedBytes;
  const double faulted_bytes = repeated_fault_ns(use) / ns_per_faulted_byte;
  const double written_bytes =
      use.starts_as_zeros ? std::max(faulted_bytes, static_cast<double>(use.allocated_bytes))
                          : faulted_bytes;
  const double low =
      kLeastRemoved * removed_ns - written_bytes * (is_cached ? kFastNsPerByte : kSlowNsPerByte);
  const double high = removed_ns - (is_cached ? 0 : faulted_bytes * kFastNsPerByte);
  return {static_cast<std::uint64_t>(std::max(low, 0.0)),
          static_cast<std::uint64_t>(std::max(high, 0.0))};
}

void advise_one_buffer(Finding& finding, const PageUse& use) {
  const std::string where = use.allocated.empty() ? "for " + use.object : use.allocated;
  finding.summary = fmt::format("Reusing the memory that is allocated {}", where);
  finding.edit = fmt::format(
      "Move the allocation {} out of the loop that repeats it, and keep the memory for the next "
      "use, in each thread.",
      where);
  switch (use.language) {
    case Language::kCxx:
      finding.edit += " A std::vector keeps its memory through assign() and clear().";
      break;
    case Language::kRust:
      finding.edit += " A Vec keeps its memory through fill(), clear() and resize().";
      break;
    case Language::kFortran:
      finding.edit += " An allocatable array with the save attribute needs allocating only once.";
      break;
    default:
      break;
  }
  if (use.starts_as_zeros) {
    finding.edit +=
        " New memory comes as zeros, so clear what the next use reads before it writes.";
  }
}

// False if it is not known what gives the memory back.
bool advise_allocator(Finding& finding, const PageUse& use, const PageUses& uses) {
  finding.summary = "Having the allocator keep the memory that is freed";
  if (use.language == Language::kGo) {
    finding.edit =
        "Reuse large slices, as through a sync.Pool, or have the runtime keep freed pages until "
        "the kernel needs them:";
    finding.code = "GODEBUG=madvdontneed=0\n";
  } else if (uses.runs_java) {
    finding.edit = "Keep the Java heap from shrinking: give -Xms the value of -Xmx.";
  } else if (uses.has_jemalloc) {
    finding.edit =
        "Have jemalloc keep freed memory. The process then stays at its largest size. Run it with:";
    finding.code = "MALLOC_CONF=dirty_decay_ms:-1,oversize_threshold:0\n";
  } else if (use.source == PageUse::Source::kAllocator) {
    finding.edit =
        "Have glibc's malloc keep freed memory. The process then stays at its largest size. Call "
        "mallopt() for M_TRIM_THRESHOLD and M_MMAP_MAX, or run it with:";
    finding.code =
        "GLIBC_TUNABLES=glibc.malloc.trim_threshold=0x1000000000:glibc.malloc.mmap_max=0\n";
  } else {
    return false;
  }
  return true;
}

std::string evidence_of_reuse(const PageUse& use, std::uint64_t release_ns) {
  std::string text =
      fmt::format("Page faults in {} take {}. ", use.object, table::duration_text(use.fault_ns));
  if (use.source == PageUse::Source::kBlock && use.allocated_bytes > use.bytes) {
    text += fmt::format("That line allocates {} in all, and has {} at once.",
                        size_text(use.allocated_bytes), size_text(use.bytes));
  } else {
    text += fmt::format("The same {} are given back to the kernel and taken again.",
                        size_text(use.bytes));
  }
  if (release_ns != 0) {
    text += fmt::format(" Giving the pages back takes another {}, which counts as wait here.",
                        table::duration_text(release_ns));
  }
  return text;
}

}  // namespace

void advise_reuse(Inquiry& inquiry, const PageUses& uses) {
  // One setting of the allocator serves all its memory, so that makes one finding.
  std::vector<PageUse> repeated;
  std::optional<std::size_t> of_allocator;
  double all_fault_ns = 0;
  for (const PageUse& use : uses.objects) {
    all_fault_ns += static_cast<double>(use.fault_ns);
    if (!use.is_taken_again()) {
      continue;
    }
    if (use.source == PageUse::Source::kBlock || !of_allocator) {
      of_allocator = use.source != PageUse::Source::kBlock ? repeated.size() : of_allocator;
      repeated.push_back(use);
    } else {
      PageUse& sum = repeated[*of_allocator];
      const double repeated_ns = repeated_fault_ns(sum) + repeated_fault_ns(use);
      sum.fault_ns += use.fault_ns;
      sum.repeated_share = repeated_ns / static_cast<double>(sum.fault_ns);
      sum.bytes = std::max(sum.bytes, use.bytes);
    }
  }
  for (const PageUse& use : repeated) {
    const double release_ns =
        static_cast<double>(uses.release_ns) * static_cast<double>(use.fault_ns) / all_fault_ns;
    Finding finding = finding_for(use, Kind::kPageFaults);
    finding.wait_ns = use.fault_ns + static_cast<std::uint64_t>(release_ns);
    finding.gain = gain_of_reuse(use, use.repeated_share * static_cast<double>(finding.wait_ns),
                                 fault_ns_per_byte(inquiry.query));
    finding.evidence = evidence_of_reuse(use, finding.wait_ns - use.fault_ns);
    if (use.source == PageUse::Source::kBlock) {
      advise_one_buffer(finding, use);
    } else if (!advise_allocator(finding, use, uses)) {
      finding.summary = fmt::format("Keeping the pages of {}", use.object);
      finding.edit =
          "Find what unmaps this memory or discards its pages, as with strace -k -e "
          "munmap,madvise, and have it keep them for the next use.";
    }
    // Clearing a buffer of which little is touched can cost more than its faults.
    if (finding.gain.low_ns != 0) {
      inquiry.findings.push_back(std::move(finding));
    }
  }
}

}  // namespace memprof::advice
