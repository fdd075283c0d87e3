#include <filesystem>
#include <set>

#include <gmock/gmock.h>

#include "agent/probing/range_log.h"
#include "memprof/base/text.h"
#include "support/memprof.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

using Names = std::set<std::string>;

// The words that a script prints, with $0 for the agent.
Names ask_about_agent(const std::string& script) {
  const std::string out =
      run_program({"sh", "-c", script, binary_dir() / "lib/memprof/libmemprof-agent.so"}).out;
  Names names;
  for (const std::string_view name : split(out, '\n')) {
    names.emplace(name);
  }
  names.erase("");
  return names;
}

TEST(AgentLibrary, NeedsOnlyLibc) {
  Names needed = ask_about_agent("objdump -p \"$0\" | awk '$1 == \"NEEDED\" { print $2 }'");
  std::erase_if(needed, [](const std::string& name) { return name.starts_with("ld-linux"); });
  EXPECT_THAT(needed, testing::ElementsAre("libc.so.6"));
}

TEST(AgentLibrary, ExportsOnlyWhatLibcOrTheCxxRuntimeDoes) {
  SKIP_IF(!emulator().empty(), kEmulated)
      << "the machine's own libraries are for another architecture";
  const std::string names = " | awk '$2 != \"A\" { sub(/@.*/, \"\", $3); print $3 }'";
  const Names exported = ask_about_agent("nm -Dg --defined-only \"$0\"" + names);
  const Names theirs = ask_about_agent(
      "ldd " + (binary_dir() / "tests/agent/programs/counts_in_map").string() +
      " | awk '/libc.so|libstdc/ { print $3 }' | xargs nm -D --defined-only" + names);
  EXPECT_THAT(exported, testing::Contains("pthread_create"));
  for (const std::string& name : exported) {
    // glibc has the first since 2.39, and the second in its start-up files for gprof.
    EXPECT_TRUE(theirs.contains(name) || name.starts_with("pidfd_spawn") ||
                name == "__gmon_start__")
        << name;
    EXPECT_THAT(name, testing::Not(testing::ContainsRegex("^_Z[^nd]")));
  }
}

// A call that is missing from the list would be made in spite of a program's filter.
TEST(AgentLibrary, EverySystemCallIsCheckedAgainstFilters) {
  const std::string list = read_file(source_dir() / "src/agent/limits/seccomp.cpp");
  const Names made =
      ask_about_agent("cd '" + source_dir().string() +
                      "' && cat $(find include/memprof/channel include/memprof/freestanding "
                      "src/agent -type f) | tr -d ' \\n' | "
                      "grep -oE '(system_call|own_id)\\(SYS_[a-z0-9_]+' | cut -d'(' -f2");
  EXPECT_THAT(made, testing::Contains("SYS_timer_create"));
  for (const std::string& call : made) {
    EXPECT_THAT(list, testing::ContainsRegex(call + "[,}]")) << call;
  }
}

TEST(RangeLog, KnowsWhatWasTouchedSinceAndSaysAllOnceItForgets) {
  agent::probing::RangeLog log;
  log.add(100, 10);
  const std::uint64_t mark = log.count();
  log.add(200, 10);
  EXPECT_TRUE(log.touched_since(0, 100));
  EXPECT_FALSE(log.touched_since(mark, 100));
  EXPECT_TRUE(log.touched_since(mark, 209));
  EXPECT_FALSE(log.touched_since(mark, 210));
  for (int more = 0; more < 100; ++more) {
    log.add(300, 10);
  }
  EXPECT_TRUE(log.touched_since(mark, 200));
  EXPECT_FALSE(log.touched_since(log.count(), 300));
}

}  // namespace
}  // namespace memprof::test
