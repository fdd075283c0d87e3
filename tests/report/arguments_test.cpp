#include <filesystem>

#include "report/report_fixture.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

class Arguments : public Reporting {
 protected:
  void expect_refusal(const Outcome& outcome, int status, const std::string& words) {
    EXPECT_EQ(outcome.status, status) << words;
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(words));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 2) << "a cause and a remedy: " << outcome.err;
  }
};

TEST_F(Arguments, AFileNamedForAFormatThatWasNotAskedForIsWarnedOf) {
  const std::string page = folder / "report.html";
  EXPECT_THAT(run("report", "-o " + page).err, HasSubstr("gets plain text: add --format html"));
  EXPECT_EQ(run("report", "--format text -o " + page).err, "");
}

TEST_F(Arguments, BadUsageNamesTheSlip) {
  expect_refusal(run_here({"reprot"}), 2, "did you mean 'report'?");
  expect_refusal(run("report", "--srot=mem"), 2, "did you mean '--sort'?");
  expect_refusal(run("report", "-sort=mem"), 2, "did you mean '--sort'?");
  expect_refusal(run("report", "--sort mem, sym"), 2, "write mem,sym");
  expect_refusal(run_here({"report", "--sort"}), 2, "--sort needs a value");
  expect_refusal(run_here({"-i", "a.data", "report"}), 2, "a command must come before '-i'");
  expect_refusal(run_here({"record", "-F", "0", "true"}), 2, "or max");
  expect_refusal(run_here({"record", "--call-graph", "lbr", "true"}), 2, "give -g");
  expect_refusal(run("report", "--sort=mem,dos"), 2, "did you mean 'dso'?");
  for (const auto& [word, keys] : {std::pair("function", "'sym'"),
                                   {"Functions", "'sym'"},
                                   {"file", "'srcline' or 'dso'"},
                                   {"line", "'srcline' or 'dcacheline'"},
                                   {"address", "'daddr'"},
                                   {"library", "'dso'"},
                                   {"level", "'mem'"},
                                   {"thread", "'tid' or 'comm'"},
                                   {"struct", "'type'"},
                                   {"member", "'field'"}}) {
    expect_refusal(run("report", std::string("--sort=") + word), 2,
                   std::string("did you mean ") + keys + "?");
  }
  expect_refusal(run("report", "--sort"), 2, "--sort");
  expect_refusal(run("report", "--sort=,"), 2, "names no key");
  expect_refusal(run("report", "--format xml"), 2, "text, json, csv, html, pprof or folded");
  expect_refusal(run("report", "--limit -1"), 2, "whole number");
  expect_refusal(run("report", "--percent-limit nan"), 2, "from 0 to 100");
  expect_refusal(run("report", "-j 0"), 2, "from 1 to");
  expect_refusal(run("report", "--pid me"), 2, "numeric ids");
  expect_refusal(run("report", "other.data"), 2, "-i other.data");
}

TEST_F(Arguments, AMissingFileIsAFailure) {
  expect_refusal(run_here({"report", "-i", folder / "none"}), 1, "memprof record");
  expect_refusal(run("report", "--symfs " + folder / "none"), 1, "--symfs");
  expect_refusal(run("script", "--kallsyms " + folder / "none"), 1, "--kallsyms");
  expect_refusal(run("report", "-o " + folder / "none/out"), 1, "none/out");
}

TEST_F(Arguments, PerfsHabitsChangeNothing) {
  add({.weight = 5, .data_src = kLoadFromL1});
  EXPECT_EQ(text("--stdio -n -f -s MEM,mem"), text("--sort mem"));
}

TEST_F(Arguments, OutputReplacesAFileButNeverTheRecording) {
  add({.weight = 5, .data_src = kLoadFromL1});
  const std::string file = folder.write("report.txt", "old");
  EXPECT_EQ(run("report", "-o " + file).out, "");
  EXPECT_EQ(read_file(file), text(""));
  expect_refusal(run("report", "-o " + folder / "./perf.data"), 2, "would overwrite the recording");
  expect_refusal(run("report", "-o /dev/full"), 1, "No space left");
}

TEST_F(Arguments, OutputThroughALinkKeepsTheLinkAndTheMode) {
  namespace fs = std::filesystem;
  add({.weight = 5, .data_src = kLoadFromL1});
  const std::string file = folder.write("site/report.txt", "old");
  fs::permissions(file, fs::perms{0640});
  fs::create_symlink("report.txt", folder / "site/latest");
  fs::create_symlink("site/latest", folder / "link");
  EXPECT_EQ(run("report", "-o " + folder / "link").status, 0);
  EXPECT_EQ(read_file(file), text(""));
  EXPECT_EQ(fs::status(file).permissions(), fs::perms{0640});

  fs::create_symlink("loop", folder / "loop");
  expect_refusal(run("report", "-o " + folder / "loop"), 1, "symbolic links");
}

TEST_F(Arguments, AFailureLeavesTheOldOutput) {
  builder.records.put(abi::RecordHeader{abi::RecordType::kSample, 0, 16});
  builder.records.put(std::uint64_t{1});
  const std::string file = folder.write("samples.txt", "old");
  expect_refusal(run("script", "-o " + file), 1, "damaged at byte");
  std::filesystem::create_symlink(file, folder / "link");
  EXPECT_EQ(run("script", "-o " + folder / "link").status, 1);
  EXPECT_EQ(read_file(file), "old");
  EXPECT_EQ(run("script", "-o " + folder / "new.txt").status, 1);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 3);
}

TEST_F(Arguments, EveryCommandHasHelp) {
  for (const std::string name : {"record", "report", "script", "doctor", "list-events", "stat"}) {
    EXPECT_THAT(run_here({"--help"}).out, HasSubstr("\n  " + name));
    EXPECT_THAT(run_here({name, "--help"}).out, HasSubstr("Usage: memprof " + name));
  }
  EXPECT_EQ(run_here({}).status, 2);
}

}  // namespace
}  // namespace memprof::test
