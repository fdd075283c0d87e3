#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "memprof/symbols/binary.h"

namespace memprof::symbols {

// A list in the format of /proc/kallsyms or System.map. It points into the text.
class Kallsyms {
 public:
  struct ListedSymbol {
    std::uint64_t address = 0;
    char type = 0;  // as nm prints it
    std::string_view name;
    std::string_view module;  // empty for the kernel itself
  };

  explicit Kallsyms(std::string_view text);

  bool empty() const { return lines_.empty(); }
  // The kernel shows zeros to those whom kernel.kptr_restrict keeps out.
  bool is_hidden() const { return !empty() && lines_.back().address == 0; }
  std::optional<std::uint64_t> address_of(std::string_view name) const;

  // The list has no sizes, so each symbol is taken to reach the next.
  SymbolTables tables(bool with_modules) const;

 private:
  std::vector<ListedSymbol> lines_;  // by address
};

}  // namespace memprof::symbols
