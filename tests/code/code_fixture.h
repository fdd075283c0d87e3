#pragma once

#include <cstdlib>
#include <memory>
#include <string>

#include <nlohmann/json.hpp>

#include "end_to_end/record_fixture.h"
#include "report/report_fixture.h"

namespace memprof::test {

// Builds programs, records them on the real kernel, and reads their names.
class RecordedCode : public Record {
 protected:
  // A copy that an earlier test kept would give names that this one must do without.
  RecordedCode() { ::setenv("XDG_CACHE_HOME", (folder / "cache").c_str(), 1); }
  ~RecordedCode() override { ::unsetenv("WALK_SECONDS"); }

  void SetUp() override {
    SKIP_WITHOUT_AGENT();
    SKIP_WITHOUT_TIMER();
    SKIP_WITHOUT_TOOL("cc");
  }

  static std::string source(const std::string& name) {
    return source_dir() / "tests/code/programs" / name;
  }
  void run_shell(const std::string& line) const {
    const Outcome outcome = run_program({"sh", "-c", line}, folder.path());
    ASSERT_EQ(outcome.status, 0) << line << '\n' << outcome.err;
  }

  static Words backends() {
    return kHasProbe && !kernel_is_before(5, 10) ? Words{"probe", "timer"} : Words{"timer"};
  }
  Outcome record_with(const std::string& backend, Words arguments) const {
    std::filesystem::remove_all(folder / "cache");
    arguments.insert(arguments.begin(), {"record", "--backend", backend});
    Outcome outcome = memprof(arguments, folder.path());
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  // A program that has begun its walk, and goes on until the test ends.
  std::unique_ptr<RunningProgram> start_walking(const Words& line) const {
    ::setenv("WALK_SECONDS", kUntilKilled, 1);
    auto program = std::make_unique<RunningProgram>(line, folder.path());
    ::unsetenv("WALK_SECONDS");
    wait_until([&] { return !program->out_so_far().empty(); });
    return program;
  }
  Outcome attach(const RunningProgram& program, Words arguments = {}) const {
    std::filesystem::remove(folder / "perf.data");
    arguments.insert(arguments.end(), {"-p", std::to_string(program.pid())});
    RunningProgram recorder = start(arguments);
    wait_for_samples();
    ::kill(recorder.pid(), SIGINT);
    return recorder.wait();
  }

  // The values of `keys` that took most CPU time. It sets `warnings`.
  std::string hottest(const std::string& keys) {
    const Outcome outcome =
        memprof({"report", "-s", keys, "--format", "json", "--limit", "0"}, folder.path());
    warnings = outcome.err;
    nlohmann::json rows = nlohmann::json::parse(outcome.out)["wait"]["rows"];
    std::stable_sort(rows.begin(), rows.end(), [](const auto& left, const auto& right) {
      return left["cpu_ns"] > right["cpu_ns"];
    });
    const Rows values = members_of(rows, keys);
    return values.empty() ? "" : values.front();
  }
  // Only some processors interrupt where the timer can find an address.
  void expect_data(const testing::Matcher<std::string>& name) {
    if (kTicksFollowAccesses) {
      const Outcome outcome =
          memprof({"report", "-s", "object", "--format", "json"}, folder.path());
      EXPECT_THAT(members_of(nlohmann::json::parse(outcome.out)["tables"][0]["rows"], "object"),
                  testing::Contains(name));
    }
  }

  std::string warnings;
};

}  // namespace memprof::test
