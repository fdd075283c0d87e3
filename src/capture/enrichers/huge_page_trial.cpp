#include "enrichers/huge_page_trial.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "memprof/abi/data_source.h"
#include "memprof/base/bytes.h"
#include "memprof/host/system_files.h"

namespace memprof::capture {
namespace {

// Less would be no finding, or would make the trial a large part of the recording.
constexpr std::uint64_t kLeastCpuNsForTrial = 200'000'000;
constexpr std::uint64_t kFewestTlbMisses = 50;
constexpr std::uint64_t kAccessesPerTlbMiss = 100;
constexpr std::uint64_t kCpuTimePerFaultTime = 25;

constexpr std::uint64_t kLargestTriedPage = 2 << 20;
// Three times what the largest TLBs hold, and what the smallest second-level ones do.
constexpr std::size_t kFarPages = 12288;
constexpr std::size_t kNearPages = 256;
constexpr std::size_t kMostHugeFaults = 8;
constexpr std::uint64_t kHugeFaultsBudgetNs = 10'000'000;

std::uint64_t own_cpu_ns() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 +
         static_cast<std::uint64_t>(time.tv_nsec);
}

long own_page_faults() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

std::size_t base_page_bytes() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

// Untouched anonymous memory that starts at a huge page's boundary. It is false if it was refused.
class TrialMemory {
 public:
  TrialMemory(std::size_t bytes, int protection, int advice)
      : length_(bytes + kLargestTriedPage),
        mapping_(::mmap(nullptr, length_, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (mapping_ != MAP_FAILED && ::madvise(mapping_, length_, advice) == 0) {
      const auto address = reinterpret_cast<std::uintptr_t>(mapping_);
      start_ = static_cast<char*>(mapping_) + (round_up(address, kLargestTriedPage) - address);
    }
  }
  TrialMemory(const TrialMemory&) = delete;
  TrialMemory& operator=(const TrialMemory&) = delete;
  ~TrialMemory() {
    if (mapping_ != MAP_FAILED) {
      ::munmap(mapping_, length_);
    }
  }

  explicit operator bool() const { return start_ != nullptr; }
  unsigned char read(std::size_t offset) const {
    return static_cast<unsigned char>(start_[offset]);
  }
  void write(std::size_t offset) const { start_[offset] = 1; }
  // It only saves the faults, so it does not matter that kernels before 5.14 refuse.
  void map_for_reading() const {
    constexpr int kPopulateRead = 22;
    ::madvise(mapping_, length_, kPopulateRead);
  }

 private:
  std::size_t length_;
  void* mapping_;
  volatile char* start_ = nullptr;
};

// Each load's address depends on the last one's value, so that no walks overlap.
std::uint64_t random_load_ps(const TrialMemory& memory, std::size_t pages) {
  constexpr int kRounds = 5;
  constexpr std::uint64_t kLoads = 8000;
  const std::size_t page_bytes = base_page_bytes();
  std::uint64_t random = 1;
  std::uint64_t fastest_ns = UINT64_MAX;
  for (int round = 0; round < kRounds; ++round) {
    const std::uint64_t began = own_cpu_ns();
    for (std::uint64_t load = 0; load < kLoads; ++load) {
      random = random * 6364136223846793005U + 1442695040888963407U;
      const std::size_t page = (random >> 32) * pages >> 32;
      random += memory.read(page * page_bytes + page % 64 * 64);
    }
    fastest_ns = std::min(fastest_ns, own_cpu_ns() - began);
  }
  return fastest_ns * 1000 / kLoads;
}

// Memory that is only read is all the kernel's one page of zeros, or its one huge page of them. So
// it takes no room and stays in the caches, and only the TLB tells many pages from few.
std::uint64_t walk_ps(int advice) {
  const std::size_t page_bytes = base_page_bytes();
  const TrialMemory memory(kFarPages * page_bytes, PROT_READ, advice);
  if (!memory) {
    return 0;
  }
  const long faults_before = own_page_faults();
  for (std::size_t page = 0; page < kFarPages; ++page) {
    memory.read(page * page_bytes);
    if (page == kNearPages && advice == MADV_HUGEPAGE &&
        own_page_faults() - faults_before > long{kNearPages / 2}) {
      return 0;  // The kernel gave small pages.
    }
    if (page == kNearPages) {
      memory.map_for_reading();
    }
  }
  const std::uint64_t near = random_load_ps(memory, kNearPages);
  return std::max(random_load_ps(memory, kFarPages), near + 1) - near;
}

std::uint64_t small_faults_ns(std::size_t bytes) {
  const std::size_t page_bytes = base_page_bytes();
  const TrialMemory memory(bytes, PROT_READ | PROT_WRITE, MADV_NOHUGEPAGE);
  if (!memory) {
    return 0;
  }
  const std::uint64_t began = own_cpu_ns();
  for (std::size_t offset = 0; offset < bytes; offset += page_bytes) {
    memory.write(offset);
  }
  return own_cpu_ns() - began;
}

void time_first_touches(perfdata::PageTrial& trial) {
  trial.small_faults_ns = small_faults_ns(trial.huge_page_bytes);
  // The kernel gives out first what was freed last.
  trial.kept_small_faults_ns = small_faults_ns(trial.huge_page_bytes);
  const TrialMemory huge(kMostHugeFaults * trial.huge_page_bytes, PROT_READ | PROT_WRITE,
                         MADV_HUGEPAGE);
  if (trial.small_faults_ns == 0 || !huge) {
    return;
  }

  // Under a memory limit the kernel gives a small page instead, which a second touch shows.
  std::uint64_t spent_ns = 0;
  for (std::size_t page = 0; page < kMostHugeFaults && spent_ns < kHugeFaultsBudgetNs; ++page) {
    const std::uint64_t before = own_cpu_ns();
    huge.write(page * trial.huge_page_bytes);
    const std::uint64_t fault_ns = own_cpu_ns() - before;
    const long faults = own_page_faults();
    huge.read((page + 1) * trial.huge_page_bytes - 1);
    if (own_page_faults() != faults) {
      return;
    }
    spent_ns += fault_ns;
    trial.fastest_huge_fault_ns =
        page == 0 ? fault_ns : std::min(trial.fastest_huge_fault_ns, fault_ns);
    trial.slowest_huge_fault_ns = std::max(trial.slowest_huge_fault_ns, fault_ns);
  }
}

// From "always [madvise] never".
std::string chosen_word(const std::filesystem::path& file) {
  const std::string text = host::read_text(file).value_or("");
  const std::size_t open = text.find('[');
  const std::size_t close = text.find(']', open);
  return close == std::string::npos ? "" : text.substr(open + 1, close - open - 1);
}

}  // namespace

void HugePageTrial::add_tick(const abi::Sample& tick) {
  cpu_ns_ += tick.period;
  fault_ns_ +=
      (abi::DataSource::unpack(tick.data_src).dtlb & abi::kTlbFault) != 0 ? tick.period : 0;
}

void HugePageTrial::add_access(const abi::Sample& sample) {
  ++accesses_;
  tlb_misses_ += (abi::DataSource::unpack(sample.data_src).dtlb & abi::kTlbMiss) != 0 ? 1U : 0U;
}

void HugePageTrial::add_stall(const perfdata::StallEvidence& stall) {
  tlb_misses_ += stall.walk_cycles != 0 ? 1 : 0;
}

perfdata::PageTrial HugePageTrial::run(std::uint64_t system_ns) const {
  // Free pages are reported from this order up. It is out of range where none are.
  constexpr std::uint64_t kHighestOrder = 10;
  const std::filesystem::path folder = paths_.sys() / "kernel/mm/transparent_hugepage";
  perfdata::PageTrial trial{
      .mode = chosen_word(folder / "enabled"),
      .huge_page_bytes = host::read_unsigned(folder / "hpage_pmd_size").value_or(0),
      .returns_free_pages =
          host::read_unsigned(paths_.sys() /
                              "module/page_reporting/parameters/page_reporting_order")
              .value_or(UINT64_MAX) <= kHighestOrder};
  const bool has_walks =
      has_trace_ || tlb_misses_ >= std::max(kFewestTlbMisses, accesses_ / kAccessesPerTlbMiss);
  const bool has_faults = std::max(fault_ns_, system_ns) >= cpu_ns_ / kCpuTimePerFaultTime;
  if ((trial.mode != "always" && trial.mode != "madvise") ||
      trial.huge_page_bytes != kLargestTriedPage ||
      std::max(cpu_ns_, system_ns) < kLeastCpuNsForTrial || !(has_walks || has_faults)) {
    return trial;
  }
  time_first_touches(trial);
  if (has_walks && trial.slowest_huge_fault_ns != 0 &&
      host::read_unsigned(folder / "use_zero_page") == 1) {
    trial.huge_walk_ps = walk_ps(MADV_HUGEPAGE);
    trial.small_walk_ps = trial.huge_walk_ps != 0 ? walk_ps(MADV_NOHUGEPAGE) : 0;
  }
  return trial;
}

}  // namespace memprof::capture
