#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/symbols/binary.h"

namespace memprof::symbols {

enum class SymbolKind { kFunction, kObject, kThreadLocal };
enum class Binding { kGlobal, kWeak, kLocal };

// Gathers symbols in any order. In the tables, a symbol inside another wins over it, and of those
// with the same bounds only the one with the most familiar name is left.
class TableBuilder {
 public:
  // Takes one name, or a whole string table, and returns its offset.
  std::uint64_t add_names(std::string_view names);
  void add(SymbolKind kind, Binding binding, const SymbolTable::Entry& entry);

  SymbolTables finish() &&;

 private:
  struct Candidate {
    SymbolTable::Entry entry;
    Binding binding = Binding::kLocal;
  };

  bool is_better_alias(const Candidate& left, const Candidate& right) const;
  std::vector<SymbolTable::Entry> choose(std::vector<Candidate> candidates) const;

  std::string names_;
  std::vector<Candidate> functions_;
  std::vector<Candidate> objects_;
  std::vector<Candidate> thread_locals_;
};

}  // namespace memprof::symbols
