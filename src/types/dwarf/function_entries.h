#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "memprof/decode/effect.h"
#include "memprof/symbols/die.h"

namespace memprof::types {

using symbols::Die;

// A piece of a variable, in the few forms of DWARF expression that one register decides.
struct Location {
  enum class Base : std::uint8_t {
    kRegister,
    kRegisterAtEntry,
    kFrameAddress,  // DWARF's CFA
  };

  Base base = Base::kRegister;
  decode::Register number = 0;
  std::uint64_t offset = 0;
  bool is_address = false;  // the sum is where the piece is, and not its value

  std::uint64_t piece_offset = 0;
  std::optional<std::uint64_t> piece_size;  // unless it is the whole variable
};

// What the debug info says inside one function, and inside all that was inlined into it.
struct FunctionEntries {
  // A variable, over one range of code. gcc also gives empty ranges: moments between two
  // instructions.
  struct LocationEntry {
    Die variable;
    AddressRange code;
    Location location;
    bool is_for_whole_scope = false;  // and so for its prologue too, where it is not yet true
  };

  struct InlinedCall {
    Die die;
    std::vector<AddressRange> code;
  };

  std::vector<LocationEntry> locations;
  std::unordered_map<std::uint64_t, Die> call_sites;  // by return address
  std::vector<InlinedCall> allocate_calls;            // of any function named "allocate"

  FunctionEntries() = default;
  explicit FunctionEntries(const Die& function);

  // The declaration of what the call that returns there calls.
  std::optional<Die> callee(std::uint64_t return_address) const;

 private:
  void visit_scope(const Die& scope, const std::vector<AddressRange>& code, int depth);
  void add_variable(const Die& variable, const std::vector<AddressRange>& code);

  std::optional<Location> frame_base_;
  Dwarf_Off last_visited_ = 0;
  std::size_t entries_read_ = 0;
};

}  // namespace memprof::types
