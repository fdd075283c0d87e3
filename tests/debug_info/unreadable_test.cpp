#include <elf.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <random>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <zstd.h>

#include "ledger.h"
#include "memprof/types/debug_types.h"

// Debug info that cannot be read costs its names and no more, and the user is told why.
namespace memprof::test {
namespace {

using testing::HasSubstr;
using testing::Not;

void overwrite(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

symbols::ElfSection section_of(const std::string& path, const std::string& name) {
  const symbols::ElfFile file = symbols::ElfFile::open(path).value();
  return file.section(name) != nullptr ? *file.section(name) : throw std::out_of_range(name);
}

// Puts the new bytes at the end of the file.
void replace_section(const std::string& path, const std::string& name, const std::string& contents,
                     std::uint64_t flags = 0) {
  const symbols::ElfFile file = symbols::ElfFile::open(path).value();
  std::string bytes = read_file(path);
  const auto* const start = reinterpret_cast<const std::byte*>(bytes.data());
  const auto number = static_cast<std::size_t>(file.section(name) - file.sections().data());
  const std::size_t at = load<Elf64_Ehdr>(start).e_shoff + number * sizeof(Elf64_Shdr);
  auto header = load<Elf64_Shdr>(start + at);
  header.sh_offset = bytes.size();
  header.sh_size = contents.size();
  header.sh_flags = flags;
  overwrite(path, bytes.replace(at, sizeof header, text_of(bytes_of(header))) + contents);
}

void compress_as(const std::string& path, const std::string& name, std::uint32_t type,
                 std::uint64_t stated_size, const std::string& stream) {
  const Elf64_Chdr header{.ch_type = type, .ch_size = stated_size, .ch_addralign = 1};
  replace_section(path, name, text_of(bytes_of(header)) + stream, SHF_COMPRESSED);
}

std::string zstd_of(const std::string& bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1));
  return frame;
}

std::string repeated(const std::string& bytes, std::size_t times) {
  std::string all;
  for (std::size_t time = 0; time < times; ++time) {
    all += bytes;
  }
  return all;
}

constexpr std::uint32_t kZstd = 2;
constexpr const char* kTooLarge = "would expand to far more";

class UnreadableDebugInfo : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_TOOLCHAIN(plain_c()); }

  // GNU dwp takes only DWARF 4.
  Ledger& build(Ledger::Dwarf dwarf) {
    return ledger_.emplace(Toolchain{"c", "cc", "bfd", {"-gdwarf-4"}, "dwp"}, dwarf);
  }
  Ledger& whole() { return build(Ledger::Dwarf::kWhole); }
  Ledger& split() { return build(Ledger::Dwarf::kSplit); }

  Outcome expect_warning(const std::string& reason) {
    const Outcome outcome = ledger_->report();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr("cannot read the debug info of " + ledger_->path()));
    EXPECT_THAT(outcome.err, HasSubstr(reason));
    EXPECT_THAT(outcome.err, Not(HasSubstr("with -g")));
    return outcome;
  }

  void expect_no_field(const std::string& reason) {
    EXPECT_THAT(expect_warning(reason).out, Not(HasSubstr("entry::")));
  }

  // Asks everything of the binary, after each of many changes to the bytes of one of its files.
  void expect_to_survive_damage_to(const std::string& path) {
    const std::string sound = read_file(path);
    std::vector<symbols::ElfSection> sections = symbols::ElfFile::open(path).value().sections();
    std::erase_if(sections, [](const auto& each) {
      return each.size == 0 || each.name.find("debug") == std::string::npos;
    });
    std::mt19937 random(1);
    int faulted = 0;
    for (int round = 0; round < 300; ++round) {
      std::string bytes = sound;
      for (int change = 0; change < 3; ++change) {
        const symbols::ElfSection& target = sections[random() % sections.size()];
        bytes[target.file_offset + random() % target.size] = static_cast<char>(random());
      }
      overwrite(path, bytes);
      const auto binary = ledger_->binary();
      binary->source_frames(ledger_->load());
      types::DebugTypes(*binary).instruction(ledger_->load());
      binary->definition({1});
      faulted += binary->debug_faults().empty() ? 0 : 1;
    }
    EXPECT_GT(faulted, 30);
  }

  std::optional<Ledger> ledger_;
};

TEST_F(UnreadableDebugInfo, IsNotClaimedOfAProgramThatHasNone) {
  whole().shell("objcopy --strip-debug bin/ledger");
  const Outcome outcome = ledger_->report();
  EXPECT_THAT(outcome.err, HasSubstr("build with -g"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("cannot read")));
}

TEST_F(UnreadableDebugInfo, AMissingSplitObjectLeavesTheLines) {
  split().shell("rm objects/audit.dwo");
  EXPECT_THAT(expect_warning("objects/audit.dwo: the file is missing; put the .dwo files").out,
              HasSubstr(ledger_->line_of("the load")));
  const Outcome layout = memprof({"report", "--layout", "entry", "-i", ledger_->write_recording()});
  EXPECT_THAT(layout.err, HasSubstr("audit.dwo: the file is missing"));
  EXPECT_THAT(layout.err, Not(HasSubstr("with -g")));
}

TEST_F(UnreadableDebugInfo, ASplitObjectOrPackageOfAnotherBuildIsNotBelieved) {
  SKIP_WITHOUT_TOOL("dwp");
  Ledger other({"c", "cc", "bfd", {"-gdwarf-4", "-Dbalance=debt"}, "dwp"}, Ledger::Dwarf::kSplit);
  split().shell("cp " + other.in_tree("objects/audit.dwo") + " objects");
  expect_no_field("audit.dwo: it is from another build");
  other.pack();
  ledger_->shell("rm objects/*.dwo; cp " + other.path() + ".dwp bin");
  expect_no_field("ledger.dwp: it is from another build");
}

TEST_F(UnreadableDebugInfo, AStalePackageDoesNotHideTheSplitObjects) {
  split().shell("cp objects/main.dwo bin/ledger.dwp");
  const Outcome outcome = ledger_->report();
  EXPECT_THAT(outcome.out, HasSubstr("entry::balance"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("cannot read")));
}

TEST_F(UnreadableDebugInfo, ASplitObjectThatIsNone) {
  const std::string path = split().in_tree("objects/audit.dwo");
  std::filesystem::resize_file(path, 500);
  expect_no_field("audit.dwo: it is cut short");
  overwrite(path, "text");
  expect_no_field("audit.dwo: it is not a little-endian ELF file");
  std::filesystem::remove(path);
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  expect_no_field("audit.dwo: Not a regular file");
}

TEST_F(UnreadableDebugInfo, ADamagedSplitObject) {
  const std::string path = split().in_tree("objects/audit.dwo");
  expect_to_survive_damage_to(path);
  replace_section(path, ".debug_abbrev.dwo", std::string(100, '\0'));
  expect_no_field("audit.dwo: its section .debug_info.dwo is damaged");
}

TEST_F(UnreadableDebugInfo, ADamagedPackage) {
  SKIP_WITHOUT_TOOL("dwp");
  split().pack();
  const std::string path = ledger_->path() + ".dwp";
  const std::string sound = read_file(path);
  expect_to_survive_damage_to(path);
  overwrite(path, sound);
  replace_section(path, ".debug_info.dwo", "short");
  expect_no_field("ledger.dwp: its section .debug_info.dwo is damaged");
  replace_section(path, ".debug_cu_index", std::string("\2\0\0\0", 4) + std::string(100, '\xff'));
  expect_no_field("ledger.dwp: its section .debug_cu_index is damaged");
}

TEST_F(UnreadableDebugInfo, APackageOfDwarf5WithAnIndexOfDwarf4) {
  SKIP_WITHOUT_TOOL("dwp");
  split().pack();
  const std::string path = ledger_->path() + ".dwp";
  replace_section(path, ".debug_cu_index", '\2' + std::string(15, '\0'));
  replace_section(path, ".debug_info.dwo", std::string("\2\0\0\0\5\0", 6));
  expect_no_field("made by a dwp that does not know DWARF 5");
}

TEST_F(UnreadableDebugInfo, DamagedSkeletons) { expect_to_survive_damage_to(split().path()); }

TEST_F(UnreadableDebugInfo, ADamagedSection) {
  const std::string path = whole().path();
  const std::string sound = read_file(path);
  replace_section(path, ".debug_line", std::string(400, '\x7f'));
  expect_warning("its section .debug_line is damaged");
  overwrite(path, sound);
  replace_section(path, ".debug_info", std::string(400, '\x7f'));
  expect_no_field("its section .debug_info is damaged");
  compress_as(path, ".debug_info", kZstd, 1000, zstd_of(sound).substr(0, 200));
  expect_no_field("its section .debug_info is damaged");
  compress_as(path, ".debug_info", 9, 1000, "anything");
  expect_no_field("compressed in an unknown way (type 9)");
}

TEST_F(UnreadableDebugInfo, AZstdBomb) {
  constexpr std::size_t kFrameSize = 16 << 20;
  const std::string bomb = repeated(zstd_of(std::string(kFrameSize, '\1')), 256);
  const std::string object = split().in_tree("objects/audit.dwo");
  compress_as(object, ".debug_str.dwo", kZstd, 256 * kFrameSize, bomb);
  expect_no_field(kTooLarge);
  compress_as(object, ".debug_str.dwo", kZstd, 1000, bomb);
  expect_no_field("its section .debug_str.dwo is damaged");
  compress_as(ledger_->path(), ".debug_str", kZstd, 256 * kFrameSize, bomb);
  expect_no_field(kTooLarge);
}

// Each unit needs the last abbreviation of one long table, from its own offset in that table.
TEST_F(UnreadableDebugInfo, UnitsThatEachReadAllTheAbbreviations) {
  constexpr std::uint32_t kUnits = 50'000;
  ByteBuffer abbreviations;
  ByteBuffer units;
  for (std::uint32_t unit = 0; unit < kUnits; ++unit) {
    units.put(std::uint32_t{8});
    units.put(std::uint16_t{4});
    units.put(static_cast<std::uint32_t>(abbreviations.size()));
    units.put(std::array<std::uint8_t, 2>{8, 1});
    const auto seven_bits = [&](int shift) {
      return static_cast<std::uint8_t>((unit + 2) >> shift & 0x7f);
    };
    abbreviations.put(std::array<std::uint8_t, 7>{static_cast<std::uint8_t>(seven_bits(0) | 0x80),
                                                  static_cast<std::uint8_t>(seven_bits(7) | 0x80),
                                                  seven_bits(14), 0x11});
  }
  abbreviations.put(std::array<std::uint8_t, 6>{1, 0x11});
  replace_section(whole().path(), ".debug_abbrev", text_of(abbreviations.bytes()));
  replace_section(ledger_->path(), ".debug_info", text_of(units.bytes()));
  expect_no_field(kTooLarge);
}

TEST_F(UnreadableDebugInfo, DamagedMiniDebugInfo) {
  SKIP_WITHOUT_TOOL("xz");
  whole().keep_mini_debug_info();
  const std::string path = ledger_->path();
  const std::string stream = read_file(ledger_->in_tree("mini.xz"));
  ASSERT_EQ(section_of(path, ".gnu_debugdata").size, stream.size());
  expect_to_survive_damage_to(path);
  replace_section(path, ".gnu_debugdata", stream.substr(0, stream.size() - 20));
  EXPECT_THAT(expect_warning("its section .gnu_debugdata is damaged").out,
              Not(HasSubstr("ledger_total")));
  ledger_->shell("head -c 50000000 /dev/zero | xz -0 > bomb.xz");
  replace_section(path, ".gnu_debugdata", read_file(ledger_->in_tree("bomb.xz")));
  expect_warning(kTooLarge);
}

TEST_F(UnreadableDebugInfo, ADebugFileOfAnotherBuild) {
  const Ledger other({"c", "cc", "bfd", {"-Dbalance=debt"}}, Ledger::Dwarf::kWhole);
  whole().separate_debug_file();
  ledger_->shell("cp " + other.path() + " bin/ledger.debug");
  expect_no_field("ledger.debug: it is from another build");
}

TEST_F(UnreadableDebugInfo, ADwarf5SupplementLeavesOnlyTheLines) {
  SKIP_WITHOUT_TOOL("dwz");
  whole().shell("cd bin; cp ledger twin; dwz --dwarf-5 -m common ledger twin");
  const Outcome outcome = expect_warning("its types are in a DWARF 5 supplement");
  EXPECT_THAT(outcome.out, HasSubstr(ledger_->line_of("the load") + ",,"));
}

TEST_F(UnreadableDebugInfo, AMissingDwzFile) {
  SKIP_WITHOUT_TOOL("dwz");
  whole().shell("cd bin; cp ledger twin; dwz -m common ledger twin");
  EXPECT_THAT(ledger_->report().out, HasSubstr("entry::balance"));
  ledger_->shell("rm bin/common");
  expect_no_field("common: the file, which dwz made, is missing");
}

}  // namespace
}  // namespace memprof::test
