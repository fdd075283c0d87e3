#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "capture/recorded_file.h"
#include "memprof/host/system_files.h"
#include "support/host_checks.h"
#include "support/memprof.h"

namespace memprof::test {

using Words = std::vector<std::string>;

// Long enough never to end by itself: the test ends it.
inline constexpr const char* kUntilKilled = "100";

// Whether an interrupt comes just after a slow access, and so gives its address, depends on the
// core. It is known only for x86-64.
#ifdef __x86_64__
inline constexpr bool kTicksFollowAccesses = true;
#else
inline constexpr bool kTicksFollowAccesses = false;
#endif

// `memprof record` on the real kernel, in a folder of its own. The timer backend makes it behave
// alike on every machine. Skips where perf_event_open is refused.
class Record : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_TIMER(); }

  static Words record_line(const Words& arguments) {
    Words line = {memprof_path(), "record", "--backend", "timer"};
    line.insert(line.end(), arguments.begin(), arguments.end());
    return line;
  }
  Outcome record(const Words& arguments) const {
    return run_program(record_line(arguments), folder.path());
  }
  RunningProgram start(const Words& arguments) const {
    return RunningProgram(record_line(arguments), folder.path());
  }
  // In `script`, "$@" is the record command with `arguments`.
  Outcome shell(const std::string& script, const Words& arguments) const {
    Words line = record_line(arguments);
    line.insert(line.begin(), {"bash", "-o", "pipefail", "-c", script, "bash"});
    return run_program(line, folder.path());
  }

  RecordedFile recorded(std::string_view name = "perf.data") const {
    return RecordedFile(folder / name);
  }

  static void wait_until(const std::function<bool()>& done) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (!done()) {
      if (std::chrono::steady_clock::now() > deadline) {
        throw std::runtime_error("waited in vain");
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }
  void wait_for_samples(const std::function<bool(const RecordedFile&)>& enough) const {
    wait_until([&] { return host::path_exists(folder / "perf.data") && enough(recorded()); });
  }
  void wait_for_samples() const {
    wait_for_samples([](const RecordedFile& file) { return file.samples.size() >= 100; });
  }

  // Of the samples in `file`, those in the data that a known-answer program announced. Where
  // ticks need not give addresses, those without one count too.
  static std::size_t samples_on_announced(const RecordedFile& file, const std::string& out) {
    std::string name;
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    std::istringstream(out) >> name >> std::hex >> start >> std::dec >> size;
    return file.samples_within(start, size) +
           (kTicksFollowAccesses ? 0 : file.samples_within(0, 1));
  }

  TempDir folder;
  std::string gather = program_path("gather");
  std::string neighbours = program_path("neighbours");
};

}  // namespace memprof::test
