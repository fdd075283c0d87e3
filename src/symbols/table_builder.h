#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/symbols/binary.h"

namespace memprof::symbols {

enum class SymbolKind { kFunction, kObject, kThreadLocal };
enum class SymbolBinding { kGlobal, kWeak, kLocal };

// Gathers symbols in any order. In the tables, a symbol inside another wins over it, and of those
// with the same bounds only the one with the most familiar name is left.
class TableBuilder {
 public:
  // Takes one name, or a whole string table, and returns its offset.
  std::uint64_t add_names(std::string_view names);
  void add(SymbolKind kind, SymbolBinding binding, const SymbolTable::Entry& entry);

  SymbolTables finish() &&;

 private:
  struct BoundSymbol {
    SymbolTable::Entry entry;
    SymbolBinding binding = SymbolBinding::kLocal;
  };

  bool is_better_alias(const BoundSymbol& left, const BoundSymbol& right) const;
  std::vector<SymbolTable::Entry> choose(std::vector<BoundSymbol> candidates) const;

  std::string names_;
  std::array<std::vector<BoundSymbol>, 3> by_kind_;
};

}  // namespace memprof::symbols
