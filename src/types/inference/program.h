#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "dwarf/type_reader.h"
#include "flow/function.h"
#include "memprof/symbols/debug_info.h"

namespace memprof::types {

using symbols::StaticPlace;
using symbols::UnitIndex;

// A binary's functions, variables and types, read as they are needed. It is used under the lock of
// the binary's debug info.
class DebugProgram {
 public:
  DebugProgram(const symbols::Binary& binary, DebugInfo& debug_info)
      : binary_(binary), debug_info_(debug_info) {}

  DebugInfo& debug_info() { return debug_info_; }
  const UnitIndex* unit_at(std::optional<std::uint64_t> code_address);
  std::optional<Die> function_entry_at(std::uint64_t address);
  // Of the function there; empty if it has none.
  std::string_view symbol_at(std::uint64_t address) const;
  // The innermost function first.
  std::vector<Die> inline_chain_at(std::uint64_t address);
  // Null if its code cannot be followed. It is valid until the next call.
  Function* function_at(std::uint64_t address);

  // These give null where there is no such type.
  const Type* read_type(const std::optional<Die>& type) { return types_.read(type); }
  const Type* type_of(const Die& variable);
  const Type* static_variable(StaticPlace place, const UnitIndex* user);
  // What the pointer that is at `place` points to.
  const Type* pointee_at(TypeOffset place);
  // What a function's result points to, if it is a pointer or a reference.
  const Type* returned_pointee(const Die& function);

  // The global that holds an address, and where in it.
  std::optional<TypeOffset> global_at(std::uint64_t address, const UnitIndex* user);
  // It is not position independent, so a plain number may be the address of a global.
  bool has_fixed_addresses() const;

 private:
  const symbols::Binary& binary_;
  DebugInfo& debug_info_;
  TypeReader types_{debug_info_};
  std::unordered_map<std::uint64_t, std::unique_ptr<Function>> functions_;  // by entry
  std::size_t functions_size_ = 0;
  std::unordered_map<const void*, const Type*> types_of_variables_;
};

}  // namespace memprof::types
