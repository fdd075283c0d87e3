#include <array>

#include <nlohmann/json.hpp>

#include "memprof/symbols/locate.h"
#include "report/mapped_program.h"
#include "report/report_fixture.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::MatchesRegex;

constexpr std::uint64_t kBias = 0x550000000000;

// The `gather` program, mapped as a loader would. Its `table` is 128 MiB of .bss.
class Naming : public Reporting {
 protected:
  void load(std::uint64_t time, std::uint64_t bias, const std::string& build_id) {
    file_end = map_program(builder, *program->image(), kPid, time, bias, build_id);
  }
  void load() { load(1, kBias, program->image()->build_id()); }

  void map_anonymous(std::uint64_t time, std::uint64_t start, const char* name) {
    builder.mmap(
        time,
        {.pid = kPid, .start = start, .length = 1 << 30, .prot = abi::kProtWrite, .path = name});
  }

  static symbols::Symbol named(const symbols::SymbolTable& table, std::string_view name) {
    std::uint32_t index = 0;
    while (table[index].name != name) {
      ++index;
    }
    return table[index];
  }
  std::uint64_t code(std::string_view name) const {
    return kBias + named(program->functions(), name).start;
  }

  std::string path = program_path("gather");
  std::shared_ptr<const symbols::Binary> program =
      symbols::locate_binary({.path = path, .from_this_machine = true}, {}).binary;
  symbols::Symbol table = named(program->objects(), "table");
  std::uint64_t file_end = 0;
};

TEST_F(Naming, CodeHasItsFunctionLineAndInstruction) {
  load();
  add({.ip = code("gather")});
  EXPECT_THAT(rows("-s symbol,dso", "sym,dso"), ElementsAre("gather|gather"));
  EXPECT_THAT(rows("-s insn", "insn"), ElementsAre(testing::StartsWith("gather+0x0")));
  EXPECT_THAT(rows("-s srcline", "srcline"), ElementsAre(MatchesRegex(".*gather\\.c:[0-9]+")));
  EXPECT_THAT(rows("-s pid --symbols main,gather", "samples"), ElementsAre("1"));
  EXPECT_THAT(rows("-s pid --symbols gat", "samples"), ElementsAre());
}

TEST_F(Naming, AnInlinedLineSaysWhereItWasInlined) {
  load();
  for (std::uint64_t offset = 0; offset < named(program->functions(), "gather").size; ++offset) {
    add({.ip = code("gather") + offset});
  }
  EXPECT_THAT(
      rows("-s srcline", "srcline"),
      testing::Contains(MatchesRegex("known_answer\\.h:[0-9]+ inlined at gather\\.c:[0-9]+")));
}

// The kernel reports .bss and a heap that touches it as one mapping.
TEST_F(Naming, BssBelongsToItsProgramAndEndsWhereItEnds) {
  load();
  map_anonymous(2, file_end, "[heap]");
  add({.addr = kBias + table.start, .weight = 5});
  add({.addr = kBias + table.start + table.size - 1, .weight = 5});
  add({.addr = kBias + table.start + table.size + 4096, .weight = 3});
  add({.addr = 0x1000, .weight = 2});
  add({.addr = 0, .weight = 1});
  EXPECT_THAT(rows("-s symbol_daddr,dso_daddr", "symbol_daddr,dso_daddr,samples"),
              ElementsAre("table|gather|2", "in [heap]|[heap]|1", "in no known mapping|[unknown]|1",
                          "null|null|1"));
}

TEST_F(Naming, MemoryThatReplacesAnUnloadedFileIsNotNamedAfterIt) {
  load();
  map_anonymous(2, file_end, "//anon");
  map_anonymous(10, kBias, "//anon");
  add({.time = 5, .addr = kBias + table.start + 99999, .weight = 2});
  add({.time = 15, .addr = kBias + table.start + 99999, .weight = 1});
  EXPECT_THAT(rows("-s symbol_daddr", "symbol_daddr"), ElementsAre("table", "in [anon]"));
}

TEST_F(Naming, AProgramThatIsOnlyReadHasNoVariables) {
  load();
  builder.mmap(
      2,
      {.pid = kPid, .start = 0x10000000, .length = 1 << 20, .prot = abi::kProtRead, .path = path});
  add({.addr = 0x10000000 + table.start + 8});
  EXPECT_THAT(rows("-s symbol_daddr,dso_daddr", "symbol_daddr,dso_daddr"),
              ElementsAre("in gather|gather"));
}

TEST_F(Naming, AnotherBuildGivesAWarningAndNoNames) {
  load(1, kBias, "0123456789abcdef0123456789abcdef01234567");
  add({.ip = code("gather"), .addr = kBias + table.start});
  const nlohmann::json row = json("-s sym,symbol_daddr")["tables"][0]["rows"][0];
  EXPECT_TRUE(row["sym"].is_null() && row["symbol_daddr"].is_null()) << row;
  EXPECT_THAT(run("report", "-s sym").err, HasSubstr("warning: no names from " + path));
  EXPECT_EQ(run("report", "-s dso").err, "");
}

TEST_F(Naming, AnotherMachinesKernelIsNamedOnlyFromItsOwnSymbols) {
  constexpr std::uint64_t kText = 0xffffffff81000000;
  builder.mmap(0, {.mode = abi::CpuMode::kKernel,
                   .pid = abi::kAbsent,
                   .start = kText,
                   .length = 1 << 24,
                   .file_offset = kText,
                   .prot = abi::kProtExecute,
                   .path = "[kernel.kallsyms]_text"});
  builder.mmap(0, {.mode = abi::CpuMode::kKernel,
                   .pid = abi::kAbsent,
                   .start = kText + (1 << 30),
                   .length = 4096,
                   .prot = abi::kProtExecute,
                   .path = "/lib/modules/6.1/snd-pcm.ko.xz"});
  add({.ip = kText + 0x110, .weight = 2});
  add({.ip = kText + (1 << 30), .weight = 1});
  EXPECT_THAT(rows("-s sym,dso", "sym,dso"),
              ElementsAre("in [kernel.kallsyms]|[kernel.kallsyms]", "in [snd_pcm]|[snd_pcm]"));
  const std::string kallsyms = folder.write(
      "kallsyms",
      "ffffffff81000000 T _text\nffffffff81000100 T copy_page\nffffffff81000200 T _etext\n");
  EXPECT_THAT(rows("-s sym --kallsyms " + kallsyms, "sym"),
              ElementsAre("copy_page", "in [snd_pcm]"));
}

TEST_F(Naming, AGuestsAddressesAreNotLookedUpInTheHost) {
  load();
  builder.sample({.ip = code("gather"), .pid = kPid, .tid = kPid, .time = 9}, 0,
                 abi::CpuMode::kGuestUser);
  EXPECT_THAT(rows("-s sym,dso", "sym,dso"), ElementsAre("in [guest]|[guest]"));
}

TEST_F(Naming, TheAgentsHooksAreNoCallers) {
  constexpr std::uint64_t kAgent = 0x7f0000000000;
  builder.events[0].attr.sample_type |= abi::kSampleCallchain;
  load();
  builder.mmap(2, {.pid = kPid,
                   .start = kAgent,
                   .length = 4096,
                   .prot = abi::kProtExecute,
                   .path = "/lib/memprof/libmemprof-agent.so"});
  const std::array<std::uint64_t, 5> chain{abi::kContextUser, code("gather"), abi::kContextUser,
                                           kAgent + 9, code("main") + 1};
  add({.ip = code("gather"), .callchain = bytes_of(chain)});
  EXPECT_THAT(members_of(json("-s sym")["tables"][0]["rows"][0]["callers"], "path"),
              ElementsAre("main"));
}

TEST_F(Naming, CallersStandUnderTheirRow) {
  builder.events[0].attr.sample_type |= abi::kSampleCallchain;
  load();
  // A call that is a function's last instruction returns to the first byte after it.
  const std::uint64_t after_main = code("main") + named(program->functions(), "main").size;
  const std::array<std::uint64_t, 5> chain{abi::kContextUser, code("gather"), abi::kContextUser,
                                           after_main, code("_start") + 1};
  add({.ip = code("gather"), .callchain = bytes_of(chain), .weight = 3}, 2);
  add({.ip = code("gather"), .callchain = bytes_of(chain).first(16), .weight = 1});
  const auto callers = [&](const char* options) {
    return members_of(json(options)["tables"][0]["rows"][0]["callers"], "path,samples");
  };
  EXPECT_THAT(callers("-s sym"), ElementsAre("main <- _start|2", "[stack cut]|1"));
  EXPECT_THAT(callers("-s pid"),
              ElementsAre("gather <- main <- _start|2", "gather <- [stack cut]|1"));
  EXPECT_THAT(text("-s sym"), HasSubstr("85.7%  <- main <- _start"));
  EXPECT_THAT(text("-s sym --no-callers"), testing::Not(HasSubstr("<-")));
}

}  // namespace
}  // namespace memprof::test
