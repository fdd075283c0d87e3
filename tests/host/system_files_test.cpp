#include "memprof/host/system_files.h"

#include <sys/stat.h>

#include <gmock/gmock.h>

#include "support/temp_dir.h"

namespace memprof::host {
namespace {

using testing::ElementsAre;

TEST(SystemFiles, ReadsTextAndNumbers) {
  const test::TempDir dir;
  EXPECT_EQ(read_text(dir.write("text", " two words\r\n")), "two words");
  EXPECT_EQ(read_bytes(dir / "text", 4), " two");
  EXPECT_EQ(read_text(dir.write("long", std::string(10'000, 'x')))->size(), 10'000U);
  EXPECT_EQ(read_unsigned(dir.write("hex", "0xFf\n")), 255U);
  EXPECT_EQ(read_signed(dir.write("negative", "-1\n")), -1);
  EXPECT_THAT(*read_cpu_list(dir.write("cpus", "0-2,8\n")), ElementsAre(0, 1, 2, 8));
}

TEST(SystemFiles, GivesNothingForWhatIsMissingOrMalformed) {
  const test::TempDir dir;
  EXPECT_EQ(read_text(dir / "missing"), std::nullopt);
  EXPECT_EQ(read_text(dir.path()), std::nullopt);
  EXPECT_EQ(read_unsigned(dir.write("words", "12 monkeys")), std::nullopt);
  EXPECT_EQ(read_signed(dir.write("empty", "")), std::nullopt);
  EXPECT_EQ(read_cpu_list(dir.write("mask", "ff")), std::nullopt);
  EXPECT_THAT(folder_entries(dir / "missing"), ElementsAre());
}

TEST(SystemFiles, DoesNotWaitForAPipe) {
  const test::TempDir dir;
  ASSERT_EQ(::mkfifo((dir / "pipe").c_str(), 0600), 0);
  EXPECT_EQ(read_unsigned(dir / "pipe"), std::nullopt);
}

TEST(SystemFiles, ListsNumberedNamesInTheirOrder) {
  const test::TempDir dir;
  for (const char* name : {"imc_10", "cpu", "imc_2"}) {
    dir.write(name, "");
  }
  EXPECT_THAT(folder_entries(dir.path()), ElementsAre("cpu", "imc_2", "imc_10"));
}

TEST(SystemFiles, OnlineCpusComeFromSysfsThenCpuinfo) {
  const test::TempDir dir;
  const HostPaths paths{dir.path()};
  EXPECT_THAT(online_cpus(paths), ElementsAre(0));
  dir.write("proc/cpuinfo", "processor\t: 0\nmodel\t: 5\n\nprocessor\t: 8\n");
  EXPECT_THAT(online_cpus(paths), ElementsAre(0, 8));
  dir.write("sys/devices/system/cpu/online", "1-2\n");
  EXPECT_THAT(online_cpus(paths), ElementsAre(1, 2));
}

}  // namespace
}  // namespace memprof::host
