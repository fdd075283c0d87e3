#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "memprof/symbols/binary.h"
#include "memprof/symbols/unit_index.h"

namespace memprof::symbols {

// A binary's DWARF, joined to its dwz supplement and its split units. A unit is read when something
// first needs it. What this gives out lives as long as the binary, but may be used only under
// lock_debug_info().
//
// A search goes through the units in the file's order, up to a limit. The first definition wins, so
// no answer depends on what was asked before.
class DebugInfo {
 public:
  explicit DebugInfo(const BinaryFiles& files);
  ~DebugInfo();

  // What could not be read, of all that has been asked for so far.
  const std::set<DebugFault>& faults() const;

  // The unit that has the code at `address`, or null.
  const UnitIndex* unit_at(std::uint64_t address);
  const UnitIndex* unit_of(const Die& die);
  std::vector<SourceFrame> frames_at(std::uint64_t address);
  // Until this is called, the location lists of the function's variables are empty.
  void load_location_lists(const Die& function);

  // The namespace, struct or function that an entry is in.
  std::optional<Die> scope_of(const Die& die);
  // The namespaces and classes around an entry, as "std::vector<int>::". It leaves out functions
  // and anonymous namespaces.
  std::string prefix_of(const Die& die);

  std::optional<Die> variable_at(StaticPlace place);
  // Of a struct that its own unit only declares.
  std::optional<Die> definition_of(const Die& declared);

 private:
  struct Files;

  std::unique_ptr<Files> files_;
  std::unordered_map<std::uint64_t, std::optional<Die>> variables_;  // by StaticPlace::key()
  std::unordered_map<const void*, std::optional<Die>> definitions_;
};

}  // namespace memprof::symbols
