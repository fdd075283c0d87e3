#include <filesystem>

#include <gtest/gtest.h>

#include "support/memprof.h"
#include "support/temp_dir.h"
#include "timer/code_files.h"

// What the timer keeps about code must not grow for as long as a machine is watched.
namespace memprof::test {
namespace {

TEST(CodeBounds, OnlyTheLatestIdleFilesStayAndAllThatAreMapped) {
  const TempDir folder;
  const std::string original = program_path("gather");
  capture::CodeFiles files(
      {}, 2 * capture::MappedCode(symbols::ElfFile::open(original).value()).loaded_bytes());
  const auto map_copy = [&](const std::string& name) {
    const std::string path = folder / name;
    std::filesystem::copy_file(original, path);
    capture::ExecutableMapping mapping{
        .record = {.inode = symbols::ElfFile::open(path).value().stamp().inode,
                   .prot = abi::kProtRead | abi::kProtExecute,
                   .path = path}};
    EXPECT_NE(files.code_of(mapping, 0), nullptr);
    return mapping.code.value();
  };
  const auto mapped = map_copy("mapped");
  std::vector<std::weak_ptr<capture::MappedCode>> passing;
  for (const char* const name : {"a", "b", "c", "d", "e"}) {
    passing.emplace_back(map_copy(name));
  }
  EXPECT_EQ(mapped.use_count(), 2);
  for (std::size_t index = 0; index < passing.size(); ++index) {
    EXPECT_EQ(passing[index].expired(), index < 2) << index;
  }
}

// One function: mov 0x100(%rip),%eax; ret
class OneLoad final : public decode::CodeImage {
 public:
  static constexpr AddressRange kCode{0x2000, 0x2007};

  explicit OneLoad(int& searches) : searches_(searches) {}

  std::vector<Segment> segments() const override { return {{kCode, true}}; }
  std::vector<std::byte> read(std::uint64_t address, std::uint64_t size) const override {
    constexpr std::array<std::uint8_t, 7> kBytes{0x8b, 0x05, 0, 1, 0, 0, 0xc3};
    std::vector<std::byte> bytes;
    for (; kCode.contains(address) && bytes.size() < size; ++address) {
      bytes.push_back(std::byte{kBytes.at(address - kCode.start)});
    }
    return bytes;
  }
  std::optional<AddressRange> function_at(std::uint64_t address) override {
    ++searches_;
    return kCode.contains(address) ? std::optional(kCode) : std::nullopt;
  }

 private:
  int& searches_;
};

TEST(CodeBounds, APlaceIsForgottenAfterManyOthersAndGetsTheSameAnswer) {
  int searches = 0;
  decode::AccessFinder finder(decode::InstructionSet::kX86, std::make_unique<OneLoad>(searches));
  const auto is_worked_out = [&] {
    searches = 0;
    EXPECT_EQ(finder.rebuild(0x2006, 0x2006, {}).address, 0x2106);
    return searches != 0;
  };
  EXPECT_TRUE(is_worked_out());
  EXPECT_FALSE(is_worked_out());
  for (std::uint64_t place = 0x10000; place < 0x20000; ++place) {
    finder.rebuild(place, place, {});
  }
  EXPECT_TRUE(is_worked_out());
}

}  // namespace
}  // namespace memprof::test
