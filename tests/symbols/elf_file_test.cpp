#include "memprof/symbols/elf_file.h"

#include <elf.h>
#include <sys/stat.h>

#include <gmock/gmock.h>

#include "fixture.h"
#include "memprof/symbols/build_id.h"
#include "memprof/symbols/frame_table.h"

namespace memprof::symbols {
namespace {

using testing::HasSubstr;

TEST(ElfFile, ReadsTheBuildIdThatReadelfPrints) {
  for (const char* name : {"pie", "native.so"}) {
    EXPECT_THAT(run_tool({"readelf", "-n", fixture_path(name)}),
                HasSubstr(": " + read_build_id(fixture_path(name)) + "\n"));
  }
  EXPECT_EQ(read_build_id(fixture_path("no_build_id")), "");
}

TEST(ElfFile, MatchesBuildIdsAsPerfStoresThem) {
  const std::string md5(32, 'a');
  const std::string sha256(64, 'b');
  EXPECT_TRUE(same_build_id(md5, md5));
  EXPECT_TRUE(same_build_id(md5 + "00000000", md5));
  EXPECT_TRUE(same_build_id(sha256.substr(0, 40), sha256));
  EXPECT_FALSE(same_build_id(md5 + "00000001", md5));
  EXPECT_FALSE(same_build_id("aa", md5));
  EXPECT_FALSE(same_build_id("", ""));
  EXPECT_FALSE(same_build_id(std::string(40, '0'), ""));
}

TEST(ElfFile, ReadsBytesAtAnAddressAndStopsAtBss) {
  const auto facts = facts_of("pie");
  const ElfFile file = ElfFile::open(fixture_path("pie")).value();
  const std::vector<std::byte> word = file.read(facts.at("initialised_table"), 8);
  ASSERT_EQ(word.size(), 8U);
  EXPECT_EQ(load<std::uint64_t>(word.data()), 0x1122334455667788U);

  const Segment& data = file.segments().back();
  EXPECT_EQ(file.read(data.address + data.file_size - 3, UINT64_MAX).size(), 3U);
  EXPECT_TRUE(file.read(facts.at("zeroed_table"), 8).empty());
  EXPECT_EQ(file.address_at_offset(data.file_offset + data.memory_size), std::nullopt);
}

TEST(ElfFile, RefusesWhatIsNotAnElfFileWithoutBlocking) {
  const test::TempDir dir;
  ASSERT_EQ(::mkfifo((dir / "fifo").c_str(), 0600), 0);
  std::string big_endian = test::read_file(fixture_path("pie"));
  big_endian[EI_DATA] = ELFDATA2MSB;
  for (const std::string& path :
       {dir / "fifo", dir / "absent", dir.path().string(), std::string("/dev/zero"),
        dir.write("empty", ""), dir.write("text", std::string(200, 'x')),
        dir.write("big_endian", big_endian)}) {
    EXPECT_FALSE(ElfFile::open(path)) << path;
  }
}

TEST(ElfFile, GivesNothingOnceTheFileIsCutShort) {
  const FakeMachine machine;
  const std::string path = machine.install("pie", "program");
  const ElfFile file = ElfFile::open(path).value();
  std::filesystem::resize_file(path, 100);
  EXPECT_TRUE(file.read(facts_of("pie").at("plain"), 4).empty());
  EXPECT_TRUE(file.read(*file.section(".symtab")).empty());
}

TEST(ElfFile, AfterReleaseReadsOnlyTheSameFile) {
  const FakeMachine machine;
  const std::uint64_t plain = facts_of("pie").at("plain");
  ElfFile file = ElfFile::open(machine.install("pie", "program")).value();
  file.release_descriptor();
  EXPECT_EQ(file.read(plain, 4).size(), 4U);
  std::filesystem::rename(machine.install("rebuilt", "new"), file.path());
  EXPECT_TRUE(file.read(plain, 4).empty());
}

TEST(ElfFile, NeedsNoSectionHeadersForBuildIdAndFunctionBounds) {
  std::string bytes = test::read_file(fixture_path("pie"));
  bytes.replace(offsetof(Elf64_Ehdr, e_shoff), 8, 8, '\0');
  bytes.replace(offsetof(Elf64_Ehdr, e_shnum), 4, 4, '\0');
  const ElfFile file = ElfFile::from_bytes(std::as_bytes(std::span(bytes))).value();
  const std::uint64_t plain = facts_of("pie").at("plain");
  EXPECT_TRUE(file.sections().empty());
  EXPECT_EQ(file.build_id(), read_build_id(fixture_path("pie")));
  EXPECT_EQ(FrameTable(file).find(plain + 1).value().start, plain);
}

}  // namespace
}  // namespace memprof::symbols
