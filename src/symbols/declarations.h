#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include <elfutils/libdw.h>

#include "memprof/symbols/binary.h"

namespace memprof::symbols {

// Of a function, or of an inlined call of one.
Signature signature_of(Dwarf_Die function);

// Where variables are defined. DWARF has no index from an address to a variable, so units are read
// in order until one has it. For one thread at a time.
class VariableDefinitions {
 public:
  // `dwarf` may be null.
  explicit VariableDefinitions(Dwarf* dwarf) : dwarf_(dwarf) {}

  std::optional<VariableDefinition> find(const VariableQuery& query);

 private:
  using Place = std::pair<bool, std::uint64_t>;  // whether it is thread-local, and where

  struct Found {
    Dwarf_Die variable;
    std::optional<Dwarf_Die> function;
  };

  struct Search {
    bool enters_functions = false;
    Dwarf_CU* unit = nullptr;  // the last that was read
    bool is_finished = false;
    std::uint64_t entries_read = 0;
    Dwarf_Off last_visited = 0;
    std::map<Place, Found> found;
  };

  void read_next_unit(Search& search);
  static void visit_children(Search& search, Dwarf_Die parent, std::optional<Dwarf_Die> function,
                             int depth);

  Dwarf* dwarf_;
  // Most entries are inside functions, and few variables are, so those have a search of their own.
  Search outside_functions_;
  Search everywhere_{.enters_functions = true};
};

}  // namespace memprof::symbols
