#include <sys/stat.h>

#include <filesystem>

#include <nlohmann/json.hpp>

#include "browser/shop_fixture.h"
#include "memprof/base/text.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Annotate : public Shop {
 protected:
  nlohmann::json annotated(const std::string& options) {
    const Outcome outcome = run("annotate", options + " --format json");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return nlohmann::json::parse(outcome.out);
  }

  // "src/shop.c:7|550|item::stock|long sum = item->stock;", in milliseconds.
  Rows waiting_lines(const nlohmann::json& function) const {
    Rows lines;
    for (const auto& line : function["lines"]) {
      if (line["wait_ns"] != 0) {
        const std::string text = line["text"].is_null() ? "null" : line["text"];
        lines.push_back(
            fmt::format("{}:{}|{}|{}|{}",
                        line["file"].get<std::string>().substr(folder.path().native().size() + 1),
                        line["line"].dump(), line["wait_ns"].get<std::uint64_t>() / kTickNs,
                        line["field"].get<std::string>(), trim(text.substr(0, text.find("//")))));
      }
    }
    return lines;
  }

  const Rows lines_of_total{"src/shop.c:7|550|item::stock|long sum = item->stock;",
                            "src/shop.c:23|2|item::rare|sum += item->rare;",
                            "src/shop.c:41|60|item::tax|return sum - tax_of(item);",
                            "src/a/util.h:2|200|item::price|return item->price;",
                            "src/b/util.h:2|100|item::sold|return item->sold;"};
};

TEST_F(Annotate, PutsEachWaitOnTheUsersOwnLineAndKeepsFilesOfOneNameApart) {
  build();
  const auto document = annotated("");
  EXPECT_THAT(members_of(document["functions"], "sym,dso,wait_ns"),
              ElementsAre("total|shop|912000000", "audit|shop|88000000"));
  EXPECT_EQ(waiting_lines(document["functions"][0]), lines_of_total);
  EXPECT_THAT(document["caveats"], IsEmpty());
}

TEST_F(Annotate, HasTheNumbersOfReportUnderAnyFilter) {
  build();
  for (const std::string filter : {"", "--where object=cellar", "--where field=item::price"}) {
    const auto functions = annotated(filter)["functions"];
    EXPECT_EQ(members_of(functions, "sym,wait_ns,cpu_ns,samples"),
              members_of(json("-s sym " + filter)["wait"]["rows"], "sym,wait_ns,cpu_ns,samples"));
    Rows instructions;
    for (const auto& function : functions) {
      for (const auto& line : function["lines"]) {
        std::ranges::copy(members_of(line["instructions"], "wait_ns,samples"),
                          std::back_inserter(instructions));
      }
    }
    EXPECT_THAT(instructions, testing::UnorderedElementsAreArray(members_of(
                                  json("-s insn " + filter)["wait"]["rows"], "wait_ns,samples")));
  }
}

TEST_F(Annotate, AReportByLineKeepsFilesOfOneNameApartToo) {
  const std::string calls = "\tsum *= price_of(item);\n\tsum ^= sold_of(item);";
  folder.write("src/shop.c", source.replace(source.find(calls), calls.size(),
                                            "sum = sum * price_of(item) ^ sold_of(item);"));
  build();
  EXPECT_THAT(text("-s srcline"), AllOf(ContainsRegex("200 ms.*util.h:2 inlined.*/a/util.h:2\n"),
                                        ContainsRegex("100 ms.*util.h:2 inlined.*/b/util.h:2\n")));
  EXPECT_THAT(text("-s srcline --where field=item::stock"), Not(HasSubstr("Own line")));
}

// Of the 762 ms that total() waits for the shelf, 162 are for fields that the phrase leaves out.
TEST_F(Annotate, AgreesWithTheFigureBesideTheFieldsOfTheDefaultScreen) {
  build();
  EXPECT_THAT(text(""),
              HasSubstr("data: item::stock, price in shelf defined at shop.c:2 (600 ms)"));
}

TEST_F(Annotate, FoldsColdLinesAndKeepsTheirWait) {
  build();
  const std::string text = run("annotate", "total").out;
  EXPECT_THAT(text, AllOf(ContainsRegex("550 ms .* RAM .* 7 +long sum = item->stock;"),
                          ContainsRegex("\\^ item::stock \\(400 ms\\)\n +in shelf\n"),
                          ContainsRegex("2.0 ms .*\\.\\.\\. 27 lines"),
                          HasSubstr("^ inlined from price_of"), Not(HasSubstr("item->rare"))));
  EXPECT_THAT(run("annotate", "total --percent-limit 20").out,
              ContainsRegex("100 ms .*\\.\\.\\. in util.h\n"));
  EXPECT_THAT(run("annotate", "total --percent-limit 0").out,
              AllOf(HasSubstr("item->rare"), HasSubstr("cold 7"), Not(HasSubstr("..."))));
}

TEST_F(Annotate, SourceStaysText) {
  build();
  EXPECT_THAT(run("annotate", "").out, HasSubstr("// 在庫 \\x1b[31mred\\x07"));
  for (const std::string format : {"text", "json", "csv"}) {
    EXPECT_THAT(run("annotate", "--format " + format).out,
                AllOf(HasSubstr("31mred"), Not(HasSubstr("\x1b")), Not(HasSubstr("\x07"))));
  }
}

TEST_F(Annotate, ReadsSourceAsWindowsSavesIt) {
  std::string saved = "\xef\xbb\xbf";
  for (const char letter : source) {
    saved += letter == '\n' ? "\r\n" : std::string(1, letter);
  }
  folder.write("src/shop.c", saved.substr(0, saved.size() - 2));
  build();
  EXPECT_EQ(waiting_lines(annotated("total")["functions"][0]), lines_of_total);
  EXPECT_THAT(run("annotate", "").out, Not(HasSubstr("\\x0d")));
}

TEST_F(Annotate, SaysThatSourceIsNewerOrNotTheSame) {
  build();
  std::filesystem::last_write_time(
      folder / "src/a/util.h",
      std::filesystem::last_write_time(folder / "shop") + std::chrono::seconds(5));
  folder.write("src/shop.c", "one\ntwo\n");
  EXPECT_THAT(members_of(annotated("total")["caveats"], "id,text"),
              testing::UnorderedElementsAre(
                  ContainsRegex("^changed_source.*shop.c is not the text .* has 2 lines"),
                  ContainsRegex("^changed_source.*a/util.h is newer than shop")));
}

TEST_F(Annotate, ShowsInstructionsWhereSourceIsMissingAndFindsItInAnotherFolder) {
  build();
  std::filesystem::rename(folder / "src", folder / "moved");
  EXPECT_THAT(run("annotate", "total").out,
              AllOf(HasSubstr("src/shop.c: it is not on this machine"),
                    ContainsRegex("550 ms .* [0-9a-f]+: (mov|ldr)"), HasSubstr("item::stock")));
  EXPECT_EQ(waiting_lines(annotated("total --source-dir " + folder / "moved")["functions"][0]),
            lines_of_total);
  // The one util.h there could be either.
  const auto document = annotated("total --source-dir " + folder / "moved/a");
  EXPECT_THAT(waiting_lines(document["functions"][0]), Each(testing::EndsWith("|null")));
  EXPECT_THAT(members_of(document["caveats"], "text"),
              testing::Contains(HasSubstr("may be another of that name")).Times(2));
}

TEST_F(Annotate, NeverOpensASourceThatIsNoRegularFile) {
  build();
  std::filesystem::remove(folder / "src/shop.c");
  ASSERT_EQ(::mkfifo((folder / "src/shop.c").c_str(), 0600), 0);
  EXPECT_THAT(run("annotate", "total").out, HasSubstr("not a regular file"));
}

TEST_F(Annotate, ListsInstructionsWithoutDebugInfo) {
  SKIP_WITHOUT_TOOL("strip");
  build({"cc"}, Source::kTimer);
  ASSERT_EQ(run_program({"strip", "-g", folder / "shop"}).status, 0);
  EXPECT_THAT(run("annotate", "total").out,
              AllOf(HasSubstr("No debug info in shop"), HasSubstr("At most"),
                    ContainsRegex("550 ms .* [0-9a-f]+: (mov|ldr)"), HasSubstr("^ shelf (400 ms)"),
                    ContainsRegex("[0-9a-f]+: ret")));
}

TEST_F(Annotate, ReadsArm64OnAnyMachine) {
  SKIP_WITHOUT_TOOL("clang");
  SKIP_WITHOUT_TOOL("ld.lld");
  builder.features.architecture = "aarch64";
  build({"clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-Wl,-e,main"});
  EXPECT_EQ(waiting_lines(annotated("total")["functions"][0]), lines_of_total);
  EXPECT_THAT(run("annotate", "total --no-source").out,
              AllOf(ContainsRegex("550 ms .* 7 +[0-9a-f]+: ldr x[0-9]+, \\[x0, #8\\]"),
                    ContainsRegex(": mul x"), Not(HasSubstr(".inst"))));
}

TEST_F(Annotate, FindsAnInlinedFunctionAndSuggestsAMistypedOne) {
  build();
  EXPECT_THAT(members_of(annotated("price_of")["functions"], "sym"), ElementsAre("total"));
  const Outcome slip = run("annotate", "totl");
  EXPECT_EQ(slip.status, 1);
  EXPECT_THAT(slip.err, HasSubstr("did you mean 'total'?"));
}

TEST_F(Waiting, AnnotateGivesAddressesWhereThereIsNoCodeToRead) {
  start(Source::kProbe);
  miss(function("ns::Tree::find(int)") + 16, 300);
  EXPECT_THAT(
      run("annotate", named("find")).out,
      AllOf(HasSubstr("only the sampled addresses"), ContainsRegex("300 ms .* ffffffff81001010:")));
}

TEST_F(Waiting, AnnotateShowsTheHottestInstructionHoweverThinlyTheWaitIsSpread) {
  start(Source::kTimer);
  const std::uint64_t first = function("spread");
  for (std::uint64_t index = 0; index < 250; ++index) {
    miss(first + 16 * index, index == 100 ? 2 : 1);
  }
  EXPECT_THAT(run("annotate", named("")).out, ContainsRegex("2.0 ms .* ffffffff81001640:"));
}

TEST_F(Reporting, AnnotateRanksByLatencyWhereThereAreNoTicks) {
  add({.ip = 0x1000, .addr = 8, .weight = 300, .data_src = kLoadFromRam});
  add({.ip = 0x1008, .addr = 8, .weight = 50, .data_src = kLoadFromL1}, 2);
  EXPECT_THAT(run("annotate", "").out,
              AllOf(ContainsRegex("75.00% +1 +1000:"), ContainsRegex("25.00% +2 +1008:")));
  const auto document = nlohmann::json::parse(run("annotate", "--format json").out);
  EXPECT_THAT(members_of(document["functions"], "wait_ns,samples,weight"),
              ElementsAre("null|3|400"));
}

}  // namespace
}  // namespace memprof::test
