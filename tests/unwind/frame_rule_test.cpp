// The rules of real libraries, beside libdw's reading of the same tables.

#include <dlfcn.h>
#include <fcntl.h>

#include <cstdlib>
#include <exception>
#include <memory>

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gmock/gmock.h>

#include "memprof/symbols/frame_table.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

using unwind::FrameRule;

std::string library_of(const void* function) {
  Dl_info info{};
  dladdr(function, &info);
  return info.dli_fname;
}

// Where libdw says that a register is saved, from the CFA.
std::optional<std::int64_t> saved_offset(Dwarf_Frame* frame, int number) {
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_register(frame, number, room.data(), &operations, &count) != 0 || count != 2 ||
      operations[0].atom != DW_OP_call_frame_cfa || operations[1].atom != DW_OP_plus_uconst) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(operations[1].number);
}

// False for a rule that is not a register and an offset.
bool expect_same_rule(Dwarf_CFI* tables, unwind::Architecture architecture, std::uint64_t address,
                      FrameRule rule) {
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(tables, address, &frame) != 0) {
    EXPECT_EQ(rule.kind, FrameRule::kNone) << address;
    return false;
  }
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, std::free);
  const auto returns = saved_offset(frame, dwarf_frame_info(frame, nullptr, nullptr, nullptr));
  Dwarf_Op* cfa = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(frame, &cfa, &count) != 0 || count != 1 || cfa->atom != DW_OP_bregx ||
      !returns || cfa->number2 % 8 != 0 || rule.kind == FrameRule::kSignal) {
    return false;
  }
  EXPECT_EQ(rule.kind, FrameRule::kDirect) << address;
  EXPECT_EQ(rule.base, cfa->number) << address;
  EXPECT_EQ(rule.cfa * 8, static_cast<std::int64_t>(cfa->number2)) << address;
  EXPECT_EQ(rule.return_address * 8, *returns) << address;
  if (const auto saved = saved_offset(frame, architecture.frame_pointer)) {
    EXPECT_EQ(rule.frame_pointer_is, FrameRule::kOnStack) << address;
    EXPECT_EQ((rule.return_address + rule.frame_pointer) * 8, *saved) << address;
  }
  return true;
}

TEST(FrameRules, AreLibdwsThroughoutLibcAndTheCxxLibrary) {
  elf_version(EV_CURRENT);
  for (const void* function : {reinterpret_cast<const void*>(&qsort),
                               reinterpret_cast<const void*>(&std::get_terminate)}) {
    const auto file = symbols::ElfFile::open(library_of(function)).value();
    const symbols::FrameTable table(file);
    SKIP_IF(!table.architecture(), kArchitecture) << "only x86-64 and arm64 are unwound";
    const std::unique_ptr<Elf, decltype(&elf_end)> elf(
        elf_begin(file.descriptor()->get(), ELF_C_READ, nullptr), elf_end);
    const std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> tables(dwarf_getcfi_elf(elf.get()),
                                                                      dwarf_cfi_end);
    const symbols::ElfSection& text = *file.section(".text");
    int compared = 0;
    for (std::uint64_t offset = 0; offset < text.size && !HasFailure(); offset += 37) {
      const std::uint64_t address = text.address + offset;
      compared +=
          expect_same_rule(tables.get(), *table.architecture(), address, table.rule_at(address))
              ? 1
              : 0;
    }
    EXPECT_GT(compared, 5000) << file.path();
  }
}

// An x86-64 .debug_frame with one function, at 0x1000, that has these instructions.
FrameRule rule_after(const std::vector<std::uint8_t>& instructions,
                     std::uint64_t address = 0x1000) {
  ByteBuffer section;
  section.put(std::uint32_t{14});
  section.put(UINT32_MAX);
  section.put(std::to_array<std::uint8_t>({1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1}));
  const std::uint64_t at = section.size();
  section.put(std::array{static_cast<std::uint32_t>(20 + instructions.size()), 0U});
  section.put(std::array<std::uint64_t, 2>{0x1000, 0x100});
  section.append(std::as_bytes(std::span(instructions)));
  const unwind::TableBytes bytes{section.bytes()};
  return unwind::read_frame_rule({bytes.reader(), true}, unwind::kX86, {0x1000, 0x1100, at},
                                 address);
}

TEST(FrameRules, OfThePltDependOnThePlaceInAnEntry) {
  const std::vector<std::uint8_t> plt{0x0f, 11,   0x77, 8,    0x80, 0,   0x3f,
                                      0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22};
  EXPECT_EQ(rule_after(plt, 0x101a).cfa, 1);
  EXPECT_EQ(rule_after(plt, 0x101b).cfa, 2);
  EXPECT_EQ(rule_after(plt, 0x101b).kind, FrameRule::kDirect);
}

TEST(FrameRules, MayLoadTheFrameFromTheStack) {
  const FrameRule rule = rule_after({0x0f, 5, 0x77, 24, 0x06, 0x23, 8});
  EXPECT_EQ(rule.kind, FrameRule::kLoaded);
  EXPECT_EQ(rule.cfa, 3);
  EXPECT_EQ(rule.loaded_plus, 1);
}

TEST(FrameRules, TellAThreadsStartFromWhatCannotBeFollowed) {
  EXPECT_EQ(rule_after({0x07, 16}).kind, FrameRule::kOutermost);
  EXPECT_EQ(rule_after({}, 0x1100).kind, FrameRule::kNone);
  for (const std::vector<std::uint8_t>& odd :
       std::vector<std::vector<std::uint8_t>>{{0x0e},
                                              {0x0e, 9},
                                              {0x0b},
                                              {0x0c, 99, 8},
                                              {0x0f, 9, 0x77},
                                              {0x0f, 5, 0x77, 0, 0x79, 0, 0x22}}) {
    EXPECT_EQ(rule_after(odd).kind, FrameRule::kUnreadable);
  }
}

}  // namespace
}  // namespace memprof::test
