#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "support/skip.h"

// What recording needs of the machine, asked with none of memprof's code.
namespace memprof::test {

#ifdef __x86_64__
inline constexpr bool kHasProbe = true;
#else
inline constexpr bool kHasProbe = false;
#endif
#if defined(__x86_64__) || defined(__aarch64__)
inline constexpr bool kHasDecoder = true;
#else
inline constexpr bool kHasDecoder = false;
#endif

inline bool opens_clock_event(bool in_kernel = false, bool on_whole_cpu = false) {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_SOFTWARE;
  attr.size = sizeof attr;
  attr.config = PERF_COUNT_SW_CPU_CLOCK;
  attr.exclude_kernel = !in_kernel;
  const long fd =
      ::syscall(SYS_perf_event_open, &attr, on_whole_cpu ? -1 : 0, on_whole_cpu ? 0 : -1, -1, 0);
  return fd >= 0 && ::close(static_cast<int>(fd)) == 0;
}

inline bool shows_kernel_addresses() {
  std::ifstream symbols("/proc/kallsyms");
  for (std::string line; std::getline(symbols, line);) {
    if (line.ends_with(" _stext")) {
      return std::stoull(line, nullptr, 16) != 0;
    }
  }
  return false;
}

inline bool kernel_is_before(int major, int minor) {
  utsname names{};
  std::pair release(0, 0);
  ::uname(&names);
  char dot = 0;
  std::istringstream(names.release) >> release.first >> dot >> release.second;
  return release < std::pair(major, minor);
}

inline bool has_sampling_pmu() {
  const std::filesystem::path pmus = "/sys/bus/event_source/devices";
  return exists(pmus / "ibs_op") || exists(pmus / "cpu/events/mem-loads") ||
         exists(pmus / "cpu_core/events/mem-loads");
}

}  // namespace memprof::test

#define SKIP_WITHOUT_PERF_EVENTS() SKIP_IF(!::memprof::test::opens_clock_event(), kNoPerfEvents)

#define SKIP_WITHOUT_AGENT()                                \
  SKIP_IF(!::memprof::test::emulator().empty(), kEmulated); \
  SKIP_IF(!::memprof::test::kHasDecoder, kArchitecture)

#define SKIP_WITHOUT_TIMER()                             \
  SKIP_IF(!::memprof::test::kHasDecoder, kArchitecture); \
  SKIP_WITHOUT_PERF_EVENTS()

#define SKIP_WITHOUT_PROBE()                           \
  SKIP_WITHOUT_AGENT();                                \
  SKIP_IF(!::memprof::test::kHasProbe, kArchitecture); \
  SKIP_IF(::memprof::test::kernel_is_before(5, 10), kOldKernel) << "the probe needs Linux 5.10"
