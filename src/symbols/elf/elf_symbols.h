#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "memprof/symbols/binary.h"
#include "memprof/symbols/elf_file.h"

namespace memprof::symbols {

// Every function and data object that has a size, and the PLT entries. It sets `fault` if it
// needs the image's MiniDebugInfo and cannot read it.
SymbolTables read_elf_symbols(const BinaryFiles& files, std::optional<DebugFault>& fault);

// Those of one section of a relocatable file, by their offsets in it.
SymbolTables read_section_symbols(const ElfFile& file, std::size_t section);

// The value of a .symtab symbol, even a bare label such as _text.
std::optional<std::uint64_t> symbol_address(const ElfFile& file, std::string_view name);

struct PltEntry {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint32_t symbol_index = 0;  // in .dynsym; 0 for a call to one of the file's own IFUNCs
  std::uint64_t resolver = 0;      // the address of that IFUNC
};

// The call stubs of an x86-64, i386 or arm64 file. Their order differs between linkers and their
// options, so each is decoded to find the GOT slot that it jumps through, and the relocation of
// that slot says what it calls.
std::vector<PltEntry> read_plt(const ElfFile& file);

}  // namespace memprof::symbols
