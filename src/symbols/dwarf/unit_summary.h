#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "entry_walker.h"

namespace memprof::symbols {

// What a unit defines, in four bytes a definition, so that a search can pass the unit by without
// having it in memory. It may claim too much, never too little.
class UnitSummary {
 public:
  // The sections that names and addresses may be in.
  struct Tables {
    Bytes strings;
    Bytes string_offsets;
    Bytes addresses;  // for a split unit, from its skeleton's base on
  };

  static std::uint32_t record_key(std::string_view name);
  static std::uint32_t variable_key(std::uint64_t address);

  UnitSummary() = default;  // claims everything
  // The walker is at the unit's top entry.
  UnitSummary(EntryWalker& walker, const Tables& tables);
  explicit UnitSummary(const std::vector<UnitSummary>& parts);

  bool may_define(std::uint32_t key) const;

 private:
  std::vector<std::uint32_t> keys_;  // sorted
  bool is_complete_ = false;
};

}  // namespace memprof::symbols
