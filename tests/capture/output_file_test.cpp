#include "memprof/capture/output_file.h"

#include <gmock/gmock.h>

#include "memprof/base/error.h"
#include "memprof/host/system_files.h"
#include "support/temp_dir.h"

namespace memprof::capture {
namespace {

using test::read_file;

class Output : public testing::Test {
 protected:
  static void fill(const OutputFile& output) {
    write_all(output.fd(), std::as_bytes(std::span(std::string_view("new"))), output.name());
  }
  std::vector<std::string> names() const { return host::folder_entries(folder.path()); }

  test::TempDir folder;
  std::string path = folder / "perf.data";
};

TEST_F(Output, LeavesNoTraceUnlessPublished) {
  folder.write("perf.data", "previous");
  folder.write("perf.data.old", "older");
  fill(OutputFile(path));
  EXPECT_THAT(names(), testing::ElementsAre("perf.data", "perf.data.old"));
  EXPECT_EQ(read_file(path), "previous");
  EXPECT_EQ(read_file(path + ".old"), "older");
}

TEST_F(Output, KeepsThePreviousRecordingAndIsPrivate) {
  folder.write("perf.data", "previous");
  OutputFile output(path);
  fill(output);
  output.publish();
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(read_file(path + ".old"), "previous");
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms{0600});
}

TEST_F(Output, DoesNotDisplaceAnOldRecordingForAnEmptyFile) {
  folder.write("perf.data", "");
  folder.write("perf.data.old", "older");
  OutputFile(path).publish();
  EXPECT_EQ(read_file(path + ".old"), "older");
}

TEST_F(Output, GivesTheNameBackWhenWithdrawn) {
  folder.write("perf.data", "previous");
  OutputFile output(path);
  fill(output);
  output.publish();
  EXPECT_EQ(output.withdraw(), path + ".partial");
  EXPECT_EQ(read_file(path), "previous");
  EXPECT_EQ(read_file(path + ".partial"), "new");
}

TEST_F(Output, WritesThroughASymbolicLink) {
  const std::string target = folder.write("disk/big.data", "previous");
  std::filesystem::create_symlink("disk/big.data", path);
  OutputFile output(path);
  fill(output);
  output.publish();
  EXPECT_TRUE(std::filesystem::is_symlink(path));
  EXPECT_EQ(read_file(target), "new");
  EXPECT_EQ(read_file(target + ".old"), "previous");
}

TEST_F(Output, CreatesWhatADanglingLinkNames) {
  std::filesystem::create_symlink("big.data", path);
  OutputFile(path).publish();
  EXPECT_TRUE(std::filesystem::is_symlink(path));
  EXPECT_THAT(names(), testing::ElementsAre("big.data", "perf.data"));
}

TEST_F(Output, OnlyAFinishedRecordingBecomesOld) {
  folder.write("perf.data.1", "another's");
  OutputFile first(path);
  OutputFile second(path);
  fill(first);
  fill(second);
  EXPECT_EQ(first.publish(), std::nullopt);
  EXPECT_EQ(second.publish(), path + ".2");
  first.settle();
  second.settle();
  EXPECT_EQ(first.name(), path + ".2");
  EXPECT_EQ(second.name(), path);
  EXPECT_EQ(OutputFile(path).publish(), std::nullopt);
  EXPECT_THAT(names(),
              testing::ElementsAre("perf.data", "perf.data.1", "perf.data.2", "perf.data.old"));
}

TEST_F(Output, SparesARunningRecordingThatIsCalledOld) {
  folder.write("perf.data", "previous");
  OutputFile running(path + ".old");
  fill(running);
  running.publish();
  EXPECT_EQ(OutputFile(path).publish(), path + ".old.1");
  EXPECT_EQ(read_file(path + ".old.1"), "new");
}

TEST_F(Output, IsFoundWhereAUserMovedIt) {
  OutputFile output(path);
  output.publish();
  std::filesystem::create_directory(folder / "kept");
  std::filesystem::rename(path, folder / "kept/run");
  output.settle();
  EXPECT_EQ(output.name(), std::filesystem::canonical(folder / "kept/run"));
}

TEST_F(Output, IsPutBackBesideAFileThatReplacedIt) {
  OutputFile output(path);
  output.publish();
  std::filesystem::rename(folder.write("other", "perf's"), path);
  fill(output);
  output.settle();
  EXPECT_EQ(output.name(), path + ".1");
  EXPECT_EQ(read_file(output.name()), "new");
  EXPECT_EQ(read_file(path), "perf's");
}

TEST_F(Output, LeavesALaterRecordingAloneWhenWithdrawn) {
  folder.write("perf.data", "previous");
  OutputFile failing(path);
  failing.publish();
  OutputFile later(path);
  fill(later);
  later.publish();
  EXPECT_EQ(failing.withdraw(), path + ".1");
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(read_file(path + ".old"), "previous");
}

TEST_F(Output, RefusesAtOnceWhatItCouldNotPublish) {
  folder.write("perf.data", "previous");
  folder.write("perf.data.old/file", "");
  const std::string longest_name = folder.write(std::string(255, 'x'), "previous");
  for (const std::string& bad : {path, longest_name, folder.path().string(), folder / "no/such",
                                 folder / "nothing/", path + "/x"}) {
    EXPECT_THROW(OutputFile{bad}, Error) << bad;
  }
  EXPECT_EQ(names().size(), 3);
}

}  // namespace
}  // namespace memprof::capture
