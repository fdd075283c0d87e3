#include <elf.h>

#include <algorithm>

#include "elf_symbols.h"

namespace memprof::symbols {
namespace {

struct PltStub {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t slot = 0;
};

struct SlotTarget {
  std::uint64_t slot = 0;
  std::uint32_t symbol_index = 0;
  std::uint64_t addend = 0;
};

// The slot of a `jmp *slot` at the start of `code`, which is loaded at `address`.
std::optional<std::uint64_t> x86_jump_slot(const ElfFile& file, Bytes code, std::uint64_t address) {
  constexpr std::uint16_t kJumpThroughAddress = 0x25ff;  // relative to %rip in 64-bit code
  constexpr std::uint16_t kJumpThroughEbx = 0xa3ff;      // %ebx holds the GOT's address
  ByteCursor cursor(code);
  const auto opcode = cursor.read<std::uint16_t>();
  const auto operand = static_cast<std::uint64_t>(cursor.read<std::int32_t>());
  if (!cursor.ok()) {
    return std::nullopt;
  }
  if (opcode == kJumpThroughAddress) {
    return file.machine() == EM_X86_64 ? address + 6 + operand : operand & UINT32_MAX;
  }
  if (opcode == kJumpThroughEbx && file.machine() == EM_386) {
    const ElfSection* got = file.section(".got.plt");
    got = got != nullptr ? got : file.section(".got");
    return got != nullptr ? std::optional(got->address + operand) : std::nullopt;
  }
  return std::nullopt;
}

// An entry takes 8 bytes if it starts with its jump and only padding follows; all others take 16.
void find_x86_stubs(const ElfFile& file, const ElfSection& section, std::vector<PltStub>& stubs) {
  const std::vector<std::byte> bytes = file.read(section);
  const Bytes code = bytes;
  const bool is_compact =
      section.name == ".plt.got" && x86_jump_slot(file, code, 0) &&
      (code.size() == 8 || (code.size() > 8 && x86_jump_slot(file, code.subspan(8), 0)));
  const std::size_t size = is_compact ? 8 : 16;
  for (std::size_t start = 0; start + size <= code.size(); start += size) {
    for (std::size_t i = 0; i < size; ++i) {
      const Bytes rest = code.subspan(start + i, size - i);
      if (const auto slot = x86_jump_slot(file, rest, section.address + start + i)) {
        stubs.push_back({section.address + start, size, *slot});
        break;
      }
    }
  }
}

// An entry is: [bti c;] adrp x16, page; ldr x17, [x16, #offset]; one or two more; br x17.
void find_arm64_stubs(const ElfFile& file, const ElfSection& section, std::vector<PltStub>& stubs) {
  constexpr std::uint32_t kBtiC = 0xd503245f;
  constexpr std::uint32_t kBranchToX17 = 0xd61f0220;
  const std::vector<std::byte> code = file.read(section);
  const auto word = [&](std::size_t i) {
    return i < code.size() / 4 ? load<std::uint32_t>(&code[4 * i]) : 0;
  };
  for (std::size_t i = 0; i < code.size() / 4; ++i) {
    const std::uint32_t adrp = word(i);
    const std::uint32_t ldr = word(i + 1);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) {
      continue;
    }
    // The signed page count is split: bits 23-5 are its high part, and bits 30-29 its low.
    const std::int64_t pages =
        (static_cast<std::int32_t>(adrp << 8) >> 13) * std::int64_t{4} + ((adrp >> 29) & 3);
    const std::uint64_t page = (section.address + 4 * i) / 4096 + static_cast<std::uint64_t>(pages);
    const std::size_t first = word(i - 1) == kBtiC ? i - 1 : i;
    const std::size_t end = word(i + 4) == kBranchToX17 ? i + 5 : i + 4;
    stubs.push_back(
        {section.address + 4 * first, 4 * (end - first), page * 4096 + 8 * ((ldr >> 10) & 0xfff)});
  }
}

std::vector<PltStub> find_stubs(const ElfFile& file) {
  std::vector<PltStub> stubs;
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const ElfSection* section = file.section(name);
    if (section != nullptr && (file.machine() == EM_X86_64 || file.machine() == EM_386)) {
      find_x86_stubs(file, *section, stubs);
    } else if (section != nullptr && file.machine() == EM_AARCH64) {
      find_arm64_stubs(file, *section, stubs);
    }
  }
  return stubs;
}

SlotTarget next_relocation(ByteCursor& cursor, bool is_64_bit) {
  if (is_64_bit) {
    const auto entry = cursor.read<Elf64_Rela>();
    return {entry.r_offset, static_cast<std::uint32_t>(ELF64_R_SYM(entry.r_info)),
            static_cast<std::uint64_t>(entry.r_addend)};
  }
  const auto entry = cursor.read<Elf32_Rel>();
  return {entry.r_offset, ELF32_R_SYM(entry.r_info)};
}

}  // namespace

std::vector<PltEntry> read_plt(const ElfFile& file) {
  std::vector<PltStub> stubs = find_stubs(file);
  std::ranges::sort(stubs, {}, &PltStub::slot);

  // The second section is far the larger, and only .plt.got refers to it.
  const std::string prefix = file.is_64_bit() ? ".rela" : ".rel";
  const ElfSection* eager =
      file.section(".plt.got") != nullptr ? file.section(prefix + ".dyn") : nullptr;
  std::vector<PltEntry> entries;
  for (const ElfSection* section : {file.section(prefix + ".plt"), eager}) {
    if (section == nullptr || stubs.empty()) {
      continue;
    }
    const std::vector<std::byte> relocations = file.read(*section);
    for (ByteCursor cursor(relocations); !cursor.rest().empty();) {
      const SlotTarget target = next_relocation(cursor, file.is_64_bit());
      if (target.slot < stubs.front().slot) {
        continue;
      }
      const auto stub = std::ranges::lower_bound(stubs, target.slot, {}, &PltStub::slot);
      if (stub != stubs.end() && stub->slot == target.slot) {
        entries.push_back({stub->start, stub->size, target.symbol_index, target.addend});
      }
    }
  }
  return entries;
}

}  // namespace memprof::symbols
