#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "dwarf/unit_summary.h"
#include "memprof/symbols/unit_index.h"
#include "package.h"

namespace memprof::symbols {

// What -gsplit-dwarf leaves of a unit in the binary: its lines and addresses, and where the rest
// is.
struct Skeleton {
  // Null if the unit is not one. `top` is in an image that may be written to.
  static std::unique_ptr<Skeleton> of(const Die& top);

  Die top;
  std::uint64_t id = 0;
  std::uint64_t address_base = 0;  // in .debug_addr
  std::string path;                // of the .dwo file, when it was built
  char* name_in_image = nullptr;
};

// Finds the split units of a binary, in its package or in .dwo files, and believes only those that
// have their skeleton's id.
class SplitUnits {
 public:
  // Both outlive this. A unit that cannot be read adds to `faults`.
  SplitUnits(const SplitPlaces& places, std::set<DebugFault>& faults)
      : places_(places), faults_(faults) {}

  // This keeps nothing else of the unit in memory. `addresses` is the binary's .debug_addr.
  UnitSummary summarise(const Skeleton& skeleton, Bytes addresses);
  // Has libdw join the unit to its skeleton. Gives the unit and then its type units, or nothing.
  std::vector<UnitIndex> link(const Skeleton& skeleton);

 private:
  std::optional<SplitSections> read(const Skeleton& skeleton);
  std::deque<Package>& packages();
  std::vector<std::string> object_paths(const std::string& stated) const;

  const SplitPlaces& places_;
  std::set<DebugFault>& faults_;
  std::optional<std::deque<Package>> packages_;
  std::optional<DebugFault> package_fault_;  // of one that could not be opened
};

}  // namespace memprof::symbols
