#include "memprof/runahead/calibration.h"

#include <cpuid.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <ctime>
#include <vector>

#include "memprof/runahead/guarded.h"
#include "runahead/interpreter/bits.h"
#include "runahead/measuring/thresholds.h"
#include "runahead/measuring/timing.h"

namespace memprof::runahead {
namespace {

constexpr unsigned kRounds = 4;
constexpr unsigned kLinesPerRound = 64;
constexpr std::ptrdiff_t kFirstSoundTrials = 5;
constexpr unsigned kTrialsBeforePausing = 20;
constexpr useconds_t kPauseMicroseconds = 5000;
constexpr std::uint64_t kPatienceNs = 1'000'000'000;
constexpr std::size_t kTrialsKept = 31;
constexpr std::uint64_t kL1SweepBytes = 96 * 1024;
constexpr std::uint64_t kTargetBytes = kLinesPerRound * kPageBytes;
constexpr unsigned long kHwcapSegmentBases = 2;

using Times = std::array<std::uint32_t, std::size_t{kRounds} * kLinesPerRound>;

struct Cpuid {
  explicit Cpuid(unsigned leaf, unsigned subleaf = 0) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

std::uint64_t l2_bytes() {
  const long reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return static_cast<std::uint64_t>(
      std::clamp(reported > 0 ? reported : 2L << 20, 1L << 19, 4L << 20));
}

// Memory whose lines can be put in a chosen level and then timed.
class Bench {
 public:
  explicit Bench(Clock clock)
      : clock_(clock),
        sweep_bytes_(2 * l2_bytes()),
        mapping_(mmap(nullptr, kTargetBytes + sweep_bytes_, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0)) {}
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench() {
    if (is_ready()) {
      munmap(mapping_, kTargetBytes + sweep_bytes_);
    }
  }

  bool is_ready() const { return mapping_ != MAP_FAILED; }

  Times time_l2() {
    return time_after([this] { sweep(kL1SweepBytes); });
  }
  Times time_l3() {
    return time_after([this] { sweep(sweep_bytes_); });
  }
  Times time_ram() {
    return time_after([this] {
      for (unsigned i = 0; i < kLinesPerRound; ++i) {
        asm volatile("clflush (%0)" : : "r"(target(i)) : "memory");
      }
      asm volatile("mfence" : : : "memory");
    });
  }

  std::uint32_t time_scan_of_ram(std::uint64_t step) const {
    constexpr std::uint64_t kLines = 1000;
    for (std::uint64_t offset = 0; offset < kLines * step; offset += step) {
      asm volatile("clflush (%0)" : : "r"(swept() + offset) : "memory");
    }
    asm volatile("mfence" : : : "memory");
    stop_speculation();
    const std::uint64_t start = memprof_read_clock().value;
    sweep(kLines * step, step);
    stop_speculation();
    return static_cast<std::uint32_t>(memprof_read_clock().value - start);
  }

  // Of lines that are not cached, in pages that are in the TLB.
  std::uint32_t median_prefetch_time() const {
    std::array<std::uint32_t, kLinesPerRound> times{};
    for (unsigned i = 0; i < kLinesPerRound; ++i) {
      time_first_load(target(i), clock_);
      asm volatile("mfence; clflush (%0); mfence" : : "r"(companion_of(target(i))) : "memory");
      times[i] = time_first_load(target(i), clock_).value_or(LoadTime{}).translation;
    }
    std::ranges::sort(times);
    return percentile(times, 50);
  }

 private:
  // One line of each page, in an order and at offsets that no prefetcher can follow.
  std::uint64_t target(unsigned i) const {
    const std::uint64_t page = (i * (i + 1) / 2) % kLinesPerRound;
    const std::uint64_t line =
        slot_of((page + 1) * (round_ + 77) * 2654435761, kPageBytes / kLineBytes);
    return reinterpret_cast<std::uint64_t>(mapping_) + page * kPageBytes + line * kLineBytes;
  }

  const volatile char* swept() const {
    return static_cast<const volatile char*>(mapping_) + kTargetBytes;
  }

  void sweep(std::uint64_t bytes, std::uint64_t step = kLineBytes) const {
    const volatile char* const start = swept();
    for (std::uint64_t offset = 0; offset < bytes; offset += step) {
      static_cast<void>(start[offset]);
    }
  }

  template <typename Displace>
  Times time_after(Displace displace) {
    Times times{};
    for (unsigned round = 0; round < kRounds; ++round, ++round_) {
      // A written line goes to L3 when L2 drops it. A clean one may just be dropped.
      for (unsigned i = 0; i < kLinesPerRound; ++i) {
        asm volatile("incb (%0)" : : "r"(target(i)) : "memory", "cc");
      }
      displace();
      for (unsigned i = 0; i < kLinesPerRound; ++i) {
        times[round * kLinesPerRound + i] =
            time_first_load(target(i), clock_).value_or(LoadTime{}).line;
      }
    }
    std::ranges::sort(times);
    return times;
  }

  Clock clock_;
  std::uint64_t sweep_bytes_;
  void* mapping_;
  std::uint64_t round_ = 0;
};

// The rest are lines that the level did not keep.
std::uint32_t median_up_to(const Times& times, std::uint32_t limit) {
  return times[static_cast<std::size_t>(std::ranges::upper_bound(times, limit) - times.begin()) /
               2];
}

Clock measure_clock() {
  Times intervals{};
  for (std::size_t i = 0; i < intervals.size(); ++i) {
    const std::uint64_t start = memprof_read_clock().value;
    for (std::size_t spin = 0; spin < i; ++spin) {
      asm volatile("");
    }
    stop_speculation();
    intervals[i] = static_cast<std::uint32_t>(memprof_read_clock().value - start);
  }
  std::ranges::sort(intervals);
  return classify_clock(intervals);
}

// The least of several, since anything that disturbs it makes it longer.
std::uint32_t measure_locked_hit() {
  constexpr unsigned kOperations = 128;
  std::atomic<std::uint64_t> counter = 0;
  std::uint64_t least = UINT64_MAX;
  for (unsigned round = 0; round < kRounds; ++round) {
    const std::uint64_t start = memprof_read_clock().value;
    for (unsigned i = 0; i < kOperations; ++i) {
      ++counter;
    }
    stop_speculation();
    least = std::min(least, memprof_read_clock().value - start);
  }
  return static_cast<std::uint32_t>((least + kOperations / 2) / kOperations);
}

std::uint64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &now);
  return static_cast<std::uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
}

template <typename Trial>
void keep_latest(std::vector<Trial>& trials, const Trial& trial) {
  if (trials.size() == kTrialsKept) {
    trials.erase(trials.begin());
  }
  trials.push_back(trial);
}

bool may_read_clock() {
  int mode = PR_TSC_ENABLE;
  prctl(PR_GET_TSC, &mode);
  return mode == PR_TSC_ENABLE;
}

}  // namespace

CpuFeatures read_cpu_features() {
  const Cpuid basic(1);
  const bool has_avx = (basic.ecx & bit_OSXSAVE) != 0 && (basic.ecx & bit_AVX) != 0;
  const auto offset_of = [&](unsigned component) {
    return static_cast<std::uint16_t>(has_avx ? Cpuid(0xd, component).ebx : 0);
  };
  return {.opmask_offset = offset_of(5),
          .zmm_upper_offset = offset_of(6),
          .zmm_high_offset = offset_of(7),
          .has_sse42 = (basic.ecx & bit_SSE4_2) != 0,
          .has_fma = has_avx && (basic.ecx & bit_FMA) != 0,
          .has_aes = (basic.ecx & bit_AES) != 0,
          .reads_segment_bases = (getauxval(AT_HWCAP2) & kHwcapSegmentBases) != 0,
          // The larger windows came with Ice Lake and Zen 4, and so did GFNI.
          .has_small_window = (Cpuid(7).ecx & bit_GFNI) == 0};
}

struct Calibrator::State {
  std::uint64_t start_ns = monotonic_ns();
  std::uint64_t start_cycles = memprof_read_clock().value;
  Calibration fixed{.locked_hit_cycles = measure_locked_hit(),
                    .clock = measure_clock(),
                    .cpu = read_cpu_features()};
  Bench bench{fixed.clock};
  std::vector<LevelCycles> trials;  // the latest, since a guest's CPUs move about their host
  std::vector<ScanTimes> scans;     // one for each trial
};

Calibrator::Calibrator() {
  if (!may_read_clock()) {
    return;
  }
  state_ = std::make_unique<State>();
  // Another guest on the core's other thread can make every timing noise for a while. It passes, or
  // the host moves us while we sleep.
  for (unsigned tried = 0; std::ranges::count_if(state_->trials, is_sound) < kFirstSoundTrials &&
                           monotonic_ns() - state_->start_ns < kPatienceNs;
       ++tried) {
    if (tried >= kTrialsBeforePausing) {
      usleep(kPauseMicroseconds);
    }
    add_trial();
  }
  if (const std::optional<Calibration> first = result()) {
    state_->fixed.can_time_page_walks =
        state_->bench.median_prefetch_time() < first->levels.ram_cycles / 4;
    const std::uint64_t cycles = memprof_read_clock().value - state_->start_cycles;
    state_->fixed.cycles_per_microsecond =
        static_cast<std::uint32_t>(cycles * 1000 / (monotonic_ns() - state_->start_ns + 1));
  }
}

Calibrator::~Calibrator() = default;

void Calibrator::add_trial() {
  if (!state_ || !state_->bench.is_ready()) {
    return;
  }
  const Times l2 = state_->bench.time_l2();
  const Times l3 = state_->bench.time_l3();
  const Times ram = state_->bench.time_ram();
  if (const std::optional<Thresholds> found = choose_thresholds({l2, l3, ram})) {
    keep_latest(state_->trials, {*found, percentile(l2, 50), median_up_to(l3, found->l3_or_ram),
                                 percentile(ram, 50)});
    keep_latest(state_->scans, {.dense = state_->bench.time_scan_of_ram(kLineBytes),
                                .skipping = state_->bench.time_scan_of_ram(4 * kLineBytes)});
  }
}

std::optional<Calibration> Calibrator::result() const {
  if (!state_ || state_->trials.empty()) {
    return std::nullopt;
  }
  Calibration calibration = state_->fixed;
  calibration.levels = combine_trials(state_->trials);
  return calibration;
}

ScanTimes Calibrator::scan_times() const {
  if (!state_ || state_->scans.empty()) {
    return {};
  }
  return {median_of(state_->scans, &ScanTimes::dense),
          median_of(state_->scans, &ScanTimes::skipping)};
}

}  // namespace memprof::runahead
