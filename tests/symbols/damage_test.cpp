#include <elf.h>

#include <random>

#include <gtest/gtest.h>

#include "fixture.h"
#include "memprof/symbols/demangle.h"

namespace memprof::symbols {
namespace {

// Asks a damaged file everything, and checks what must hold whatever the bytes are.
// Returns whether it gave any name.
bool interrogate(const std::string& bytes, std::uint64_t code_address) {
  const FakeMachine machine;
  machine.root.write("app", bytes);
  const Located located = locate_binary({.path = "/app", .from_this_machine = true}, machine.paths);
  if (!located.binary) {
    EXPECT_NE(located.cause, "");
    return false;
  }
  const Binary& binary = *located.binary;
  for (std::uint64_t address = code_address - 64; address < code_address + 64; address += 8) {
    if (const std::optional<Symbol> symbol = binary.functions().find(address)) {
      EXPECT_LT(address - symbol->start, symbol->size);
      EXPECT_EQ(demangle(symbol->name).empty(), symbol->name.empty());
    }
    if (const std::optional<AddressRange> bounds = binary.function_bounds(address)) {
      EXPECT_TRUE(bounds->start <= address && address < bounds->end);
    }
    EXPECT_LT(binary.source_frames(address).size(), bytes.size());
    EXPECT_LE(binary.image()->read(address, UINT64_MAX).size(), bytes.size());
  }
  return binary.functions().size() > 0;
}

TEST(DamagedElf, CutAnywhereGivesNoNames) {
  const std::string whole = test::read_file(fixture_path("pie"));
  const std::uint64_t call = facts_of("pie").at("call");
  ASSERT_TRUE(interrogate(whole, call));
  for (std::size_t size = 0; size < whole.size(); size += 1 + size / 16) {
    EXPECT_FALSE(interrogate(whole.substr(0, size), call)) << size;
  }
}

TEST(DamagedElf, MutationsKeepAnswersInBounds) {
  const std::string whole = test::read_file(fixture_path("pie"));
  const std::uint64_t call = facts_of("pie").at("call");
  // Each table gets an equal share of the damage, however small it is.
  std::vector<AddressRange> targets{
      {0, 1024}, {load<Elf64_Ehdr>(std::as_bytes(std::span(whole)).data()).e_shoff, whole.size()}};
  const ElfFile file = ElfFile::open(fixture_path("pie")).value();
  for (const ElfSection& section : file.sections()) {
    if (section.size > 0 && section.type != SHT_NOBITS) {
      targets.push_back({section.file_offset, section.file_offset + section.size});
    }
  }

  std::mt19937 random(1);
  constexpr int kRounds = 400;
  int named = 0;
  for (int round = 0; round < kRounds; ++round) {
    SCOPED_TRACE(round);
    std::string bytes = whole;
    for (int i = 0; i < 8; ++i) {
      const AddressRange target = targets[random() % (i == 0 ? 2 : targets.size())];
      bytes[target.start + random() % (target.end - target.start)] =
          static_cast<char>(random() % 2 == 0 ? random() : 0xff);
    }
    named += interrogate(bytes, call) ? 1 : 0;
  }
  EXPECT_GT(named, kRounds / 2) << "the damage stopped at the headers";
}

}  // namespace
}  // namespace memprof::symbols
