#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "locations.h"
#include "memprof/symbols/die.h"

namespace memprof::types {

// What the debug info says inside one function, and inside all that was inlined into it.
struct FunctionEntries {
  // A variable, over one stretch of code. gcc also gives empty stretches: moments between two
  // instructions.
  struct Binding {
    Die variable;
    symbols::AddressRange code;
    Location location;
    bool is_for_whole_scope = false;  // and so for its prologue too, where it is not yet true
  };

  struct InlinedCall {
    Die die;
    std::vector<symbols::AddressRange> code;
  };

  std::vector<Binding> bindings;
  std::unordered_map<std::uint64_t, Die> call_sites;  // by return address
  std::vector<InlinedCall> allocate_calls;            // of any function named "allocate"

  FunctionEntries() = default;
  explicit FunctionEntries(const Die& function);

  // The declaration of what the call that returns there calls.
  std::optional<Die> callee(std::uint64_t return_address) const;

 private:
  void visit_scope(const Die& scope, const std::vector<symbols::AddressRange>& code, int depth);
  void add_variable(const Die& variable, const std::vector<symbols::AddressRange>& code);

  std::optional<Location> frame_base_;
  Dwarf_Off last_visited_ = 0;
  std::size_t stretches_read_ = 0;
};

}  // namespace memprof::types
