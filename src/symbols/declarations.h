#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "memprof/symbols/binary.h"
#include "memprof/symbols/die.h"

namespace memprof::symbols {

// Of a function, or of an inlined call of one.
Signature signature_of(const Die& function);

// Where variables are defined. DWARF has no index from an address to a variable, so units are read
// in order until one has it. For one thread at a time.
class VariableDefinitions {
 public:
  // `dwarf` may be null.
  explicit VariableDefinitions(Dwarf* dwarf) : dwarf_(dwarf) {}

  std::optional<VariableDefinition> find(const VariableQuery& query);

 private:
  struct Found {
    Die variable;
    std::optional<Die> function;
  };

  struct Search {
    bool enters_functions = false;
    Dwarf_CU* unit = nullptr;  // the last that was read
    bool is_finished = false;
    std::uint64_t entries_read = 0;
    Dwarf_Off last_visited = 0;
    std::map<std::uint64_t, Found> found;  // by StaticPlace::key()
  };

  void read_next_unit(Search& search);
  static void visit_children(Search& search, Dwarf_Die parent, std::optional<Die> function,
                             int depth);

  Dwarf* dwarf_;
  // Most entries are inside functions, and few variables are, so those have a search of their own.
  Search outside_functions_;
  Search everywhere_{.enters_functions = true};
};

}  // namespace memprof::symbols
