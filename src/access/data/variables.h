#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "memprof/access/data_object.h"
#include "memprof/symbols/range_index.h"

namespace memprof::access {

// The globals, the thread-local variables or the kernel's variables that one module defines.
// Threads may share it, and only the first look-up of each variable takes a lock.
class Variables {
 public:
  // The module has been found. `kind` is kGlobal, kThreadLocal or kKernel.
  Variables(Module& module, ObjectKind kind, NamePool& names);

  // Narrows an area's object to the variable at a runtime address, or else to that byte.
  void narrow(DataObject& object, std::uint64_t address, Naming naming);
  // The sizes of the variables to which narrow() has given this name.
  std::vector<std::uint64_t> sizes_of(NameId name) const;

 private:
  NameId name_variable(const symbols::Symbol& symbol, Naming naming);
  std::string plain_name(const symbols::Symbol& symbol);
  std::optional<symbols::VariableDefinition> definition(const symbols::Symbol& symbol) const;
  bool has_namesake(std::string_view name);

  Module& module_;
  ObjectKind kind_;
  NamePool& names_;
  const symbols::SymbolTable& table_;
  std::uint64_t shift_;  // a place less this is what the table takes
  std::vector<std::array<std::atomic<NameId>, kNamings>> names_by_symbol_;
  symbols::RangeIndex sections_;
  std::vector<NameId> section_names_;
  std::once_flag namesakes_found_;
  std::unordered_set<std::string_view> namesakes_;
  mutable std::mutex mutex_;
  std::map<NameId, std::set<std::uint32_t>> symbols_by_name_;
};

}  // namespace memprof::access
