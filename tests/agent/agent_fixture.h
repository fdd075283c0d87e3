#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <set>
#include <string>

#include "end_to_end/probe_fixture.h"
#include "memprof/base/descriptor.h"
#include "support/skip.h"

namespace memprof::test {

inline std::string agent_program(const std::string& name) {
  return binary_dir() / "tests/agent/programs" / name;
}

inline std::string agent_library() { return binary_dir() / "lib/memprof/libmemprof-agent.so"; }

#if defined(__x86_64__)
inline constexpr bool kIsX86 = true;
#else
inline constexpr bool kIsX86 = false;
#endif

inline bool kernel_suits_probe() {
  utsname system{};
  return ::uname(&system) == 0 && ::strverscmp(system.release, "5.10") >= 0;
}

inline bool kernel_gives_timer_events() {
  perf_event_attr event{
      .type = PERF_TYPE_SOFTWARE, .size = sizeof event, .config = PERF_COUNT_SW_CPU_CLOCK};
  event.exclude_kernel = event.exclude_hv = 1;
  return static_cast<bool>(
      Descriptor(static_cast<int>(::syscall(SYS_perf_event_open, &event, 0, -1, -1, 0))));
}

// `habits` has this status where the machine refuses it something, and prints what.
inline constexpr int kRefused = 77;

// For the outcome of a run without memprof.
#define SKIP_IF_REFUSED(plain)                         \
  SKIP_IF(lacks_root(plain), kNotRoot) << (plain).out; \
  SKIP_IF((plain).status == kRefused, kConfined) << (plain).out

inline bool lacks_root(const Outcome& plain) {
  return plain.status == kRefused && ::geteuid() != 0 && plain.out.starts_with("only root");
}

class Agent : public RecordProbe {
 protected:
  void SetUp() override {
    SKIP_IF(!emulator().empty(), kEmulated) << "an emulated memprof cannot record";
    SKIP_IF(!kIsX86, kArchitecture) << "the probe is for x86-64";
    SKIP_IF(!kernel_suits_probe(), kOldKernel) << "the probe needs Linux 5.10";
  }

  // A habit may be refused something under memprof only if it is without memprof too.
  void require_success(const Outcome& outcome, Words habit) const {
    if (outcome.status == kRefused) {
      habit.insert(habit.begin(), habits);
      const Outcome plain = run_program(habit);
      SKIP_IF_REFUSED(plain);
    }
    ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  }
  static bool has_stopped() { return IsSkipped() || HasFatalFailure(); }

  Outcome probe_habit(const std::string& name, Words options = {}) const {
    options.insert(options.end(), {"-F", "max", "--", habits, name});
    return probe(options);
  }

  // By the last name that each thread had.
  static std::map<std::string, int> ticks_by_name(const RecordedFile& file) {
    std::map<std::uint32_t, std::string> names;
    for (const abi::CommRecord& record : file.names) {
      // Records of different CPUs are in no order, and only the programs' own names are asked for.
      if (record.name != "habits" && record.name != "sh") {
        names[record.tid] = record.name;
      }
    }
    std::map<std::string, int> counts;
    for (const abi::Sample& tick : ticks(file)) {
      ++counts[names[tick.tid]];
    }
    return counts;
  }

  // Each as "PROGRAM REASON".
  static std::multiset<std::string> unsampled(const RecordedFile& file) {
    std::multiset<std::string> found;
    for (const auto& process : perfdata::standing_entries(file.notes.probe.unsampled)) {
      found.insert(process.program + " " + process.reason);
    }
    return found;
  }

  std::string habits = agent_program("habits");
};

}  // namespace memprof::test
