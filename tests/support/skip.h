#pragma once

#include <gtest/gtest.h>

#include "support/memprof.h"
#include "support/run_program.h"

// The only way for a test to skip. It names a cause, which the test has checked for itself:
//
//   SKIP_IF(::geteuid() != 0, kNotRoot) << "only root can become another user";
//   SKIP_WITHOUT_TOOL("dwz");
//   SKIP_WITHOUT_RECORDINGS();
//
// The condition must ask the machine, never memprof: a bad status or a poor result is a failure.
// .ci/check-skips then asks the machine again, and fails the run for a cause that does not hold
// there. A new cause needs a row in that script.
namespace memprof::test {

enum class SkipCause {
  kNoTool,          // a program or library is not installed; the message starts with its name
  kNoRecordings,    // MEMPROF_TEST_RECORDINGS is not set
  kNoPerfTables,    // MEMPROF_TEST_PERF_TABLES is not set
  kArchitecture,    // the test is for x86-64, or for x86-64 and arm64
  kEmulated,        // this is a cross build, run by an emulator
  kSanitized,       // this build has a sanitizer
  kNoCpuFeature,    // the message starts with the feature's name in /proc/cpuinfo
  kOneCpu,          // the process may run on only one CPU
  kCpusBusy,        // a test program saw for itself that its threads hardly ever ran at once
  kNotRoot,         // the test needs root
  kNoPerfEvents,    // the kernel refuses perf_event_open when asked directly
  kNoKernelEvents,  // it refuses events in kernel mode or on whole CPUs, or hides its symbols
  kParanoidLevel,   // the test needs perf_event_paranoid to be 2
  kNoTscClock,      // the kernel's clock source is not the time-stamp counter
  kSamplingPmu,     // sysfs lists a PMU that samples memory, which `auto` would choose
  kOldKernel,       // the kernel is older than what the test needs
  kConfined,        // a sandbox or a limit refuses a system call, such as ptrace, asked directly
};

constexpr bool goes_on(bool skips) { return !skips; }

}  // namespace memprof::test

#define SKIP_IF(condition, cause)                               \
  if (static_cast<void>(::memprof::test::SkipCause::cause);     \
      ::memprof::test::goes_on(static_cast<bool>(condition))) { \
  } else                                                        \
    GTEST_SKIP() << "skipped for " #cause ": "

#define SKIP_WITHOUT_TOOL(program) \
  SKIP_IF(!::memprof::test::is_installed(program), kNoTool) << (program) << " is not installed"

#define SKIP_WITHOUT_RECORDINGS()                                                                 \
  SKIP_IF(!::memprof::test::recordings_dir(), kNoRecordings) << "MEMPROF_TEST_RECORDINGS is not " \
                                                                "set"
