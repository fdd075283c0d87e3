#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace memprof::agent {

// The full symbol table of the program's file, which the loader does not map. It is empty if the
// file is stripped, damaged or cannot be read.
class ProgramSymbols {
 public:
  ProgramSymbols();
  ProgramSymbols(const ProgramSymbols&) = delete;
  ProgramSymbols& operator=(const ProgramSymbols&) = delete;
  ~ProgramSymbols();

  // Where it is loaded, or null.
  void* function(std::string_view name) const;

 private:
  template <typename Entry>
  std::span<const Entry> table_at(std::uint64_t offset, std::uint64_t bytes) const;

  std::span<const std::byte> file_;
  std::span<const Elf64_Sym> symbols_;
  std::span<const char> names_;
};

}  // namespace memprof::agent
