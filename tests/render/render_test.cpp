#include "memprof/render/render.h"

#include <sstream>

#include <gmock/gmock.h>

#include "memprof/base/text.h"
#include "memprof/render/lines.h"

namespace memprof::render {
namespace {

using table::Fit;
using testing::HasSubstr;

constexpr const char* kLongName =
    "app::Index<std::basic_string<char, std::char_traits<char> >, long>::find(std::basic_string<"
    "char, std::char_traits<char> > const&) const";

table::Document document_naming(table::Cell name) {
  table::Table table{.fields = {{"event", "loads"}, {"samples", std::uint64_t{1503}}},
                     .columns = {{"share", "Share", Fit::kNumber, "-", 1},
                                 {"samples", "Samples", Fit::kNumber},
                                 {"levels.l1", "L1", Fit::kOptional},
                                 {"levels.l2", "L2", Fit::kOptional},
                                 {"sym", "Function", Fit::kSymbol}},
                     .marks_rows = true};
  table.set_rows({
      {{table::Share{0.9998}, std::uint64_t{1500}, std::uint64_t{7}, std::uint64_t{8},
        std::move(name)}},
      {.cells = {table::Share{0.0002}, std::uint64_t{1}, {}, {}, table::Unnamed{"in z.so"}},
       .thin = true},
      {.cells = {table::Share{0}, std::uint64_t{2}, {}, {}, {}}, .remainder_of = 2},
  });
  return {.fields = {{"counts.lost", std::uint64_t{0}}},
          .header = {"Head."},
          .tables_key = "tables",
          .tables = {table},
          .notes = {"Note."}};
}

std::string rendered(const std::string& name, Format format,
                     std::optional<std::size_t> width = {}) {
  std::ostringstream out;
  write_document(out, document_naming(name), format, width);
  return out.str();
}

TEST(Text, AlignsColumnsAndMarksRows) {
  EXPECT_EQ(rendered("walk", Format::kText),
            "Head.\n\n"
            "   Share  Samples  L1  L2  Function\n"
            "  >99.9%    1,500   7   8  walk\n"
            "*  <0.1%        1   -   -  in z.so\n"
            "    0.0%        2          (2 more)\n"
            "\nNote.\n");
}

TEST(Text, FitsAnyTerminal) {
  for (const std::string name :
       {kLongName, "世界世界世界世界世界世界世界世界世界世界世界世界世界世界世界世界"}) {
    for (std::size_t width = 30; width < 170; ++width) {
      const std::string text = rendered(name, Format::kText, width);
      for (const std::string_view line : split(text, '\n')) {
        ASSERT_LE(display_width(line), width) << text;
        ASSERT_EQ(printable(line), line) << "a character was cut in two";
      }
      EXPECT_EQ(text.find("L1") == std::string::npos, text.find("L2") == std::string::npos);
    }
  }
}

TEST(Text, ALongNameLosesItsArgumentsFirst) {
  EXPECT_THAT(rendered(kLongName, Format::kText), HasSubstr(kLongName));
  EXPECT_THAT(rendered(kLongName, Format::kText, 100),
              HasSubstr("app::Index<..>::find(std::basic_string<..> const&) const"));
  EXPECT_THAT(rendered(kLongName, Format::kText, 60), HasSubstr("app::Index<..>::find(..) const"));
  EXPECT_THAT(rendered("std::operator<< <std::char_traits<char>, some::other::Argument>(int)",
                       Format::kText, 60),
              HasSubstr("std::operator<< <..>(int)"));
}

TEST(Text, WhatTellsARowApartIsShortenedLast) {
  EXPECT_THAT(rendered("std::vector<long> ns::scale<some::Long<int> >(int) [clone .isra.0]",
                       Format::kText, 45),
              HasSubstr("  ns::scale<..>(int)\n"));
  EXPECT_THAT(rendered(std::string(kLongName) + "+0x1c: mov %rdx, (%rcx)", Format::kText, 80),
              HasSubstr("app::Index<..>::find(..) const+0x1c: mov %rdx, (%rcx)"));
  EXPECT_THAT(rendered("algo.h:910 inlined at construct.h:119, vector.h:553, world.cpp:23",
                       Format::kText, 72),
              HasSubstr("  algo.h:910 inlined at .., world.cpp:23\n"));
  EXPECT_THAT(rendered("<- fill(std::map<int, long>&) <- build_the_whole_index(int) <- main",
                       Format::kText, 50),
              HasSubstr("  <- fill(..) <- ..\n"));
  EXPECT_THAT(rendered("Order[524288] allocated at names.cpp:21", Format::kText, 57),
              HasSubstr("  Order[524288] at names.cpp:21\n"));
}

TEST(Text, NoNameIsCutWhileAnOptionalColumnStays) {
  const std::string name = "a_function_with_a_long_name_and_nothing_to_leave_out";
  for (std::size_t width = 30; width < 100; ++width) {
    const std::string text = rendered(name, Format::kText, width);
    EXPECT_TRUE(text.find(name) != std::string::npos || text.find("L1") == std::string::npos)
        << text;
  }
  EXPECT_THAT(rendered(name, Format::kText, 99), HasSubstr("L1"));
}

TEST(Text, OptionalColumnsGoInTheOrderOfTheirPriority) {
  table::Table table{
      .columns = {{.key = "a", .title = "First", .fit = Fit::kOptional},
                  {.key = "b", .title = "Second", .fit = Fit::kOptional, .priority = 1},
                  {"sym", "Function", Fit::kSymbol}}};
  table.set_rows({{{std::uint64_t{1}, std::uint64_t{2}, std::string("a_name_of_16_col")}}});
  std::ostringstream out;
  write_document(out, {.tables = {table}}, Format::kText, 25);
  EXPECT_EQ(out.str(), "Second  Function\n     2  a_name_of_16_col\n");
}

TEST(Text, TheFirstRowsNamesAreCutLast) {
  table::Table table{.columns = {{"a", "A", Fit::kSymbol}, {"b", "B", Fit::kSymbol}}};
  const std::string first(28, 'a');
  table.set_rows({{{first, std::string("b")}}, {{std::string(40, 'c'), std::string(40, 'd')}}});
  std::ostringstream out;
  write_document(out, {.tables = {table}}, Format::kText, 40);
  EXPECT_THAT(out.str(), HasSubstr(first + "  b\n"));
}

TEST(Text, ADurationHasAFittingUnit) {
  EXPECT_EQ(table::duration_text(0), "0");
  EXPECT_EQ(table::duration_text(20'000), "<0.1 ms");
  EXPECT_EQ(table::duration_text(4'240'000), "4.2 ms");
  EXPECT_EQ(table::duration_text(280'400'000), "280 ms");
  EXPECT_EQ(table::duration_text(999'600'000), "1.00 s");
  EXPECT_EQ(table::duration_text(7'200'000'000'000), "7200 s");
}

TEST(Json, HasCaveatsAndAnAppendixIsAnObjectOrNull) {
  table::Table table{.fields = {{"total", std::uint64_t{3}}}, .columns = {{"id"}}};
  table.set_rows({{{std::string("x")}}});
  std::ostringstream out;
  write_document(out,
                 {.tables_key = "tables",
                  .appendices = {{"one", table}, {"none", {}}},
                  .caveats = {{{"x", table::Severity::kNote, "Mind."}}}},
                 Format::kJson, {});
  EXPECT_EQ(out.str(), R"({"schema":1,
 "caveats":[
  {"id":"x","severity":"note","text":"Mind."}],
 "one":{"total":3,"rows":[
  {"id":"x"}]},
 "none":null,
 "tables":[]}
)");
}

TEST(Json, HasWholeNamesNullsAndNestedFields) {
  EXPECT_EQ(rendered("a\"b", Format::kJson),
            R"({"schema":1,"counts":{"lost":0},"tables":[
 {"event":"loads","samples":1503,"rows":[
  {"share":0.9998,"samples":1500,"levels":{"l1":7,"l2":8},"sym":"a\"b","thin":false},
  {"share":0.0002,"samples":1,"levels":{"l1":null,"l2":null},"sym":null,"sym_hint":"in z.so","thin":true},
  {"share":0.0,"samples":2,"levels":{"l1":null,"l2":null},"sym":null,"remainder_of":2,"thin":false}]}]}
)");
  EXPECT_THAT(rendered(kLongName, Format::kJson, 40), HasSubstr(kLongName));
}

TEST(Csv, QuotesAndNamesTheEventOnEachRow) {
  EXPECT_EQ(rendered("f(a, \"b\")", Format::kCsv),
            "event,share,samples,levels.l1,levels.l2,sym,thin,remainder_of\n"
            "loads,0.999800,1500,7,8,\"f(a, \"\"b\"\")\",false,0\n"
            "loads,0.000200,1,,,in z.so,true,0\n"
            "loads,0.000000,2,,,,false,2\n");
}

TEST(Csv, ANameNeverBecomesAFormula) {
  for (const std::string name : {"=1+1", "+1", "-1", "@SUM(A1)", " =1"}) {
    EXPECT_THAT(rendered(name, Format::kCsv), HasSubstr(",'" + name + ","));
  }
  EXPECT_THAT(rendered("\t=1", Format::kCsv), HasSubstr(",\\x09=1,"));
  EXPECT_THAT(rendered("a;=1", Format::kCsv), HasSubstr(",\"a;=1\","));
}

TEST(EveryFormat, KeepsControlCharactersFromTheTerminal) {
  const std::string name = "a\x1b]0;x\x07\r\x7f\xc2\x9b\xff";
  for (const Format& format : {Format::kText, Format::kJson, Format::kCsv}) {
    const auto cell = [&](std::uint64_t /*code*/) { return table::Cell(name); };
    LineFormatter lines(format, {{{"a", "A"}, cell, true}, {{"b", "B"}, cell, false}});
    for (const char byte : rendered(name, format) + lines(std::array<std::uint64_t, 2>())) {
      ASSERT_TRUE(byte == '\n' || byte == '\t' || (byte >= ' ' && byte <= '~')) << int{byte};
    }
  }
}

}  // namespace
}  // namespace memprof::render
