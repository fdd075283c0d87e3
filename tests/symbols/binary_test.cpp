#include "memprof/symbols/binary.h"

#include <elf.h>

#include <future>

#include <gmock/gmock.h>

#include "fixture.h"
#include "memprof/symbols/demangle.h"
#include "support/memprof.h"
#include "support/skip.h"

namespace memprof::symbols {
namespace {

using testing::HasSubstr;

class BuiltFixture : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (std::filesystem::exists(fixture_path(GetParam()))) {
      return;
    }
    SKIP_IF(!test::emulator().empty(), kEmulated);
    SKIP_IF(GetParam() == "ibt.so" || GetParam() == "i386.so", kArchitecture);
    SKIP_WITHOUT_TOOL("ld.lld");
    SKIP_WITHOUT_TOOL("clang");
  }
};

std::string fixture_label(const testing::TestParamInfo<std::string>& info) {
  return info.param.substr(0, info.param.find('.'));
}

using Program = BuiltFixture;
INSTANTIATE_TEST_SUITE_P(Builds, Program, testing::Values("pie", "fixed_dwarf4", "clang_lld"),
                         fixture_label);

TEST_P(Program, TurnsTheKernelsFileOffsetsIntoAddresses) {
  const auto facts = facts_of(GetParam());
  const ElfFile file = ElfFile::open(fixture_path(GetParam())).value();
  for (const std::string name : {"plain", "initialised_table"}) {
    EXPECT_EQ(file.address_at_offset(facts.at(name + "_offset")), facts.at(name));
  }
  const std::uint64_t deep_in_bss = facts.at("zeroed_table") + 400'000;
  EXPECT_EQ(file.address_at_offset(facts.at("initialised_table_offset") + deep_in_bss -
                                   facts.at("initialised_table")),
            deep_in_bss);
}

TEST_P(Program, NamesCodeAndDataWithinTheirBoundsOnly) {
  const auto facts = facts_of(GetParam());
  const Binary binary = open_binary(fixture_path(GetParam()));
  const Symbol plain = binary.functions().find(facts.at("plain") + 1).value();
  EXPECT_EQ(plain.name, "plain");  // of three aliases
  EXPECT_EQ(plain.start, facts.at("plain"));
  EXPECT_EQ(binary.functions()[plain.index].name, "plain");
  EXPECT_NE(name_at(binary.functions(), plain.start + plain.size), "plain");
  EXPECT_EQ(name_at(binary.objects(), plain.start), "");

  const std::uint64_t table = facts.at("zeroed_table");
  EXPECT_EQ(name_at(binary.objects(), table + (8 << 16) - 1), "zeroed_table");
  EXPECT_NE(name_at(binary.objects(), table + (8 << 16)), "zeroed_table");
  EXPECT_EQ(name_at(binary.objects(), facts.at("initialised_table")), "initialised_table");
  EXPECT_FALSE(symbol_named(binary.objects(), "per_thread"));
}

TEST_P(Program, KeepsFunctionBoundsWhenStripped) {
  const auto facts = facts_of(GetParam());
  const test::TempDir dir;
  run_tool({"strip", fixture_path(GetParam()), "-o", dir / "stripped"});
  const Binary binary = open_binary(dir / "stripped");
  const Binary original = open_binary(fixture_path(GetParam()));
  const std::uint64_t plain = facts.at("plain");

  EXPECT_EQ(name_at(binary.functions(), plain), "");
  EXPECT_TRUE(binary.source_frames(plain).empty());
  const AddressRange bounds = binary.function_bounds(plain + 1).value();
  EXPECT_EQ(bounds.start, plain);
  EXPECT_EQ(bounds.end, plain + original.functions().find(plain).value().size);
  // Its entry has an exception table and a personality routine to step over.
  EXPECT_EQ(binary.function_bounds(facts.at("catches") + 1).value().start, facts.at("catches"));
  EXPECT_FALSE(binary.function_bounds(facts.at("initialised_table")));
}

TEST_P(Program, GivesInlinedFramesWithoutAranges) {
  const auto facts = facts_of(GetParam());
  const test::TempDir dir;
  run_tool({"objcopy", "--remove-section=.debug_aranges", "--compress-debug-sections",
            fixture_path(GetParam()), dir / "program"});
  const Binary binary = open_binary(dir / "program");
  const std::vector<SourceFrame>& frames = binary.source_frames(facts.at("call"));
  ASSERT_EQ(frames.size(), 3U);
  auto frame = frames.begin();
  for (const std::string name : {"inner", "middle", "outer"}) {
    EXPECT_EQ(demangle(frame->function), "sample::" + name + "()");
    EXPECT_EQ(frame->line, facts.at(name + "_line"));
    EXPECT_EQ(frame->file, test::source_dir() / "tests/symbols/fixtures/sample.cpp");
    ++frame;
  }
  EXPECT_TRUE(binary.source_frames(facts.at("zeroed_table")).empty());
}

TEST(Binary, NeverGivesTheLinesOfCodeThatTheLinkerDropped) {
  const std::uint64_t dead_line = facts_of("dead_code").at("dead_line");
  const Binary binary = open_binary(fixture_path("dead_code"));
  ASSERT_FALSE(symbol_named(binary.functions(), "_ZN6sample4deadEv"));
  const ElfSection& text = *binary.image()->section(".text");
  for (std::uint64_t address = text.address; address < text.address + text.size; ++address) {
    for (const SourceFrame& frame : binary.source_frames(address)) {
      ASSERT_NE(frame.line, dead_line);
    }
  }
}

TEST(Binary, AnswersManyThreadsAlike) {
  const std::uint64_t call = facts_of("pie").at("call");
  const Binary binary = open_binary(fixture_path("pie"));
  std::vector<std::future<bool>> answers(4);
  for (auto& answer : answers) {
    answer = std::async(std::launch::async, [&] {
      return binary.function_bounds(call) && binary.source_frames(call).size() == 3;
    });
  }
  for (auto& answer : answers) {
    EXPECT_TRUE(answer.get());
  }
}

TEST(Binary, HoldsNoDescriptor) {
  const auto open_count = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const std::uint64_t call = facts_of("pie").at("call");
  const auto before = open_count();
  const Binary binary = open_binary(fixture_path("pie"));
  EXPECT_FALSE(binary.source_frames(call).empty());
  EXPECT_EQ(open_count(), before);
}

using Library = BuiltFixture;
INSTANTIATE_TEST_SUITE_P(Machines, Library,
                         testing::Values("native.so", "ibt.so", "i386.so", "aarch64.so",
                                         "powerpc64le.so"),
                         fixture_label);

TEST_P(Library, NamesSizedSymbolsAndNoLabels) {
  const Binary binary = open_binary(fixture_path(GetParam()));
  const SymbolTable& functions = binary.functions();
  EXPECT_EQ(symbol_named(binary.objects(), "counters").value().size, 40U);

  const std::uint64_t exported = symbol_named(functions, "exported").value().start;
  EXPECT_EQ(name_at(functions, exported), "exported");
  EXPECT_EQ(binary.function_bounds(exported + 8).value().start, exported);
  EXPECT_EQ(binary.source_frames(exported).at(0).function, "exported");

  const std::uint64_t whole = symbol_named(functions, "whole").value().start;
  EXPECT_EQ(name_at(functions, whole + 15), "whole");
  EXPECT_EQ(name_at(functions, whole + 16), "part");
  EXPECT_EQ(name_at(functions, whole + 32), "whole");
  EXPECT_EQ(name_at(functions, whole + 48), "");
}

using Plt = BuiltFixture;
INSTANTIATE_TEST_SUITE_P(Machines, Plt,
                         testing::Values("native.so", "ibt.so", "i386.so", "aarch64.so"),
                         fixture_label);

TEST_P(Plt, EntriesAreWhereObjdumpPutsThem) {
  const std::string objdump = GetParam() == "aarch64.so" ? "llvm-objdump" : "objdump";
  SKIP_WITHOUT_TOOL(objdump);
  const Binary binary = open_binary(fixture_path(GetParam()));
  SKIP_IF(binary.image()->machine() == EM_PPC64, kArchitecture)
      << "Power's call stubs are not named";
  const std::string listing = run_tool({objdump, "-d", fixture_path(GetParam())});
  for (const std::string name : {"first_import@plt", "second_import@plt"}) {
    const Symbol entry = symbol_named(binary.functions(), name).value();
    std::ostringstream heading;
    heading << '0' << std::hex << entry.start << " <" << name << ">:";
    EXPECT_THAT(listing, HasSubstr(heading.str()));
    EXPECT_EQ(entry.size, 16U);
  }
}

}  // namespace
}  // namespace memprof::symbols
