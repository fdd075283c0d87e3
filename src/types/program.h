#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "debug_index.h"
#include "function.h"
#include "memprof/symbols/debug_info.h"
#include "type_reader.h"

namespace memprof::types {

// A binary's functions, variables and types, read as they are needed. It lives for one question,
// under the lock; `Memory` is what stays between questions.
class Program {
 public:
  struct Memory {
    explicit Memory(Dwarf* dwarf) : index(dwarf) {}

    DebugIndex index;
    TypeReader types{index};
    std::unordered_map<std::uint64_t, std::unique_ptr<Function>> functions;  // by entry
    std::size_t functions_size = 0;
    std::unordered_map<const void*, const Type*> types_of_variables;
  };

  Program(const symbols::Binary& binary, const symbols::DebugInfo& debug_info, Memory& memory)
      : binary_(binary), debug_info_(debug_info), memory_(memory) {}

  DebugIndex& index() { return memory_.index; }
  const UnitIndex* unit_at(std::optional<std::uint64_t> code_address);
  std::optional<Die> function_entry_at(std::uint64_t address);
  // Null if its code cannot be followed. It is valid until the next call.
  Function* function_at(std::uint64_t address);

  // These give null where there is no such type.
  const Type* read_type(const std::optional<Die>& type) { return memory_.types.read(type); }
  const Type* type_of(const Die& variable);
  const Type* static_variable(StaticPlace place, const UnitIndex* user);
  // What the pointer that is at `place` points to.
  const Type* pointee_at(Place place);
  // What a function's result points to, if it is a pointer or a reference.
  const Type* returned_pointee(const Die& function);

  // The global that holds an address, and where in it.
  std::optional<Place> global_at(std::uint64_t address, const UnitIndex* user);
  // It is not position independent, so a plain number may be the address of a global.
  bool has_fixed_addresses() const;

 private:
  const symbols::Binary& binary_;
  const symbols::DebugInfo& debug_info_;
  Memory& memory_;
};

}  // namespace memprof::types
