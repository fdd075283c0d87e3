#include <filesystem>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "ledger.h"
#include "memprof/decode/instruction.h"
#include "memprof/symbols/demangle.h"
#include "types/fixture.h"

// However a program's debug info is stored, it gives the same names.
namespace memprof::test {
namespace {

using testing::HasSubstr;
using Dwarf = Ledger::Dwarf;

std::vector<Toolchain> all_toolchains() {
  return {
      {"gcc_c_dwarf5_bfd", "gcc", "bfd", {"-gdwarf-5"}, ""},
      {"gcc_c_dwarf4_gold", "gcc", "gold", {"-gdwarf-4"}, "dwp"},
      {"gcc_c_inline_strings_lld", "gcc", "lld", {"-gdwarf-5", "-fno-merge-debug-strings"}, ""},
      {"gcc_cxx_dwarf4_type_units_bfd",
       "g++",
       "bfd",
       {"-gdwarf-4", "-fdebug-types-section"},
       "dwp"},
      {"gcc_cxx_dwarf5_type_units_mold", "g++", "mold", {"-gdwarf-5", "-fdebug-types-section"}, ""},
      {"clang_c_dwarf5_lld", "clang", "lld", {"-gdwarf-5", "-ffunction-sections"}},
      {"clang_c_dwarf4_inlining_bfd", "clang", "bfd", {"-gdwarf-4", "-fsplit-dwarf-inlining"}},
      {"clang_cxx_dwarf5_type_units_gold",
       "clang++",
       "gold",
       {"-gdwarf-5", "-fdebug-types-section"}},
      {"clang_cxx_dwarf4_type_units_lld", "clang++", "lld", {"-gdwarf-4", "-fdebug-types-section"}},
      {"fortran_bfd", "gfortran", "bfd", {"-gdwarf-4"}, "dwp"},
      {"rust_bfd", "rustc", "bfd", {"-Csymbol-mangling-version=v0"}},
  };
}

// All that the debug info says of ledger_total() and of the variable `entries`.
std::string names_in(const Ledger& ledger) {
  const auto binary = ledger.binary();
  TypedProgram program(binary, *decode::instruction_set_of(true, binary->image()->machine()));
  std::string text;
  for (std::uint32_t index = 0; index < binary->objects().size(); ++index) {
    if (const symbols::Symbol symbol = binary->objects()[index]; symbol.name.ends_with("entries")) {
      const auto defined =
          binary->definition({symbol.start}).value_or(symbols::VariableDefinition());
      const types::Type* const type = program.types().variable_at({symbol.start}, std::nullopt);
      text += fmt::format("{} at {}:{} is of {}\n", defined.name, defined.file, defined.line,
                          type != nullptr ? type->innermost().name : "no type");
    }
  }
  for (const auto& [address, effect] : program.instructions(ledger.function().start)) {
    text += fmt::format("+{} {}", address - ledger.function().start, program.field_at(address));
    for (const symbols::SourceFrame& frame : binary->source_frames(address)) {
      text += fmt::format(" {} {}:{}", symbols::demangle(frame.function), frame.file, frame.line);
    }
    text += '\n';
  }
  for (const symbols::DebugFault& fault : binary->debug_faults()) {
    text += fault.file + ": " + fault.cause + '\n';
  }
  return text;
}

class DebugInfoForm : public testing::TestWithParam<Toolchain> {
 protected:
  void SetUp() override { SKIP_WITHOUT_TOOLCHAIN(GetParam()); }

  // Of the ordinary build, once they have been held against the source.
  static std::string true_names() {
    const Ledger whole(GetParam(), Dwarf::kWhole);
    expect_full_report(whole);
    const std::string names = names_in(whole);
    EXPECT_THAT(names, testing::ContainsRegex("entries at /.*:[1-9][0-9]* is of [a-z:]*entry\n"));
    return names;
  }

  static void expect_full_report(const Ledger& ledger) {
    const Outcome outcome = ledger.report();
    EXPECT_THAT(outcome.out, HasSubstr("ledger_total"));
    EXPECT_THAT(outcome.out, HasSubstr(ledger.line_of("the load") + " inlined at " +
                                       ledger.line_of("the call")));
    EXPECT_THAT(outcome.out, HasSubstr("entry::balance"));
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr("debug info")));
  }
};

TEST_P(DebugInfoForm, SplitObjectsWhereTheyWereBuiltOrMoved) {
  const std::string expected = true_names();
  Ledger ledger(GetParam(), Dwarf::kSplit);
  ASSERT_THAT(ledger.split_objects(), testing::Not(testing::IsEmpty()));
  EXPECT_EQ(names_in(ledger), expected);
  expect_full_report(ledger);
  ledger.move_tree();
  EXPECT_EQ(names_in(ledger), expected) << "in a moved tree";
  ledger.shell("find objects -name '*.dwo' -exec mv {} bin ';'");
  EXPECT_EQ(names_in(ledger), expected) << "beside the binary";
}

using PackagedDebugInfo = DebugInfoForm;

TEST_P(PackagedDebugInfo, GivesTheSameNames) {
  SKIP_WITHOUT_TOOL(GetParam().packager);
  const std::string expected = true_names();
  Ledger ledger(GetParam(), Dwarf::kSplit);
  ledger.pack();
  EXPECT_EQ(names_in(ledger), expected);
  expect_full_report(ledger);
  ledger.separate_debug_file();
  ledger.shell("objcopy --compress-debug-sections=zlib bin/ledger.dwp");
  EXPECT_EQ(names_in(ledger), expected) << "compressed, and with a debug file";
}

TEST_P(DebugInfoForm, Zstd) {
  SKIP_WITHOUT_ZSTD_OBJCOPY();
  const Ledger ledger(GetParam(), Dwarf::kSplit);
  const std::string expected = true_names();
  const auto compress = [&](const std::string& path) {
    ledger.shell("objcopy --compress-debug-sections=zstd " + path);
    EXPECT_THAT(read_file(path), HasSubstr("\x28\xb5\x2f\xfd")) << path << " has no zstd frame";
  };
  compress(ledger.path());
  EXPECT_EQ(names_in(ledger), expected) << "in the binary";
  compress(ledger.split_objects().front());
  EXPECT_EQ(names_in(ledger), expected) << "in a .dwo file";
  ledger.separate_debug_file();
  compress(ledger.path() + ".debug");
  EXPECT_EQ(names_in(ledger), expected) << "in a debug file";
}

TEST_P(DebugInfoForm, MiniDebugInfo) {
  SKIP_WITHOUT_TOOL("xz");
  const Ledger ledger(GetParam(), Dwarf::kWhole);
  ledger.keep_mini_debug_info();
  ASSERT_EQ(ledger.binary()->image()->section(".symtab"), nullptr);
  const std::string compiler = GetParam().compiler;
  const std::string name = compiler == "rustc"        ? "ledger::ledger_total::<u8>"
                           : compiler == "gfortran"   ? "books::ledger_total"
                           : compiler.ends_with("++") ? "ledger_total(entry const*, long)"
                                                      : "ledger_total";
  EXPECT_THAT(ledger.report().out, HasSubstr(name));
}

INSTANTIATE_TEST_SUITE_P(Toolchains, DebugInfoForm, testing::ValuesIn(all_toolchains()),
                         [](const auto& each) { return each.param.name; });

std::vector<Toolchain> toolchains_with_packager() {
  std::vector<Toolchain> toolchains = all_toolchains();
  std::erase_if(toolchains, [](const Toolchain& each) { return each.packager.empty(); });
  return toolchains;
}

INSTANTIATE_TEST_SUITE_P(Toolchains, PackagedDebugInfo,
                         testing::ValuesIn(toolchains_with_packager()),
                         [](const auto& each) { return each.param.name; });

TEST(RustPackage, IsReadAsRustcWritesIt) {
  const Toolchain rust{"rust", "rustc", "bfd", {"-Csplit-debuginfo=packed"}};
  SKIP_WITHOUT_TOOLCHAIN(rust);
  const Ledger ledger(rust, Dwarf::kSplit);
  ASSERT_THAT(ledger.split_objects(), testing::IsEmpty());
  ASSERT_TRUE(std::filesystem::exists(ledger.path() + ".dwp"));
  EXPECT_THAT(ledger.report().out, HasSubstr("entry::balance"));
}

}  // namespace
}  // namespace memprof::test
