#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "memprof/base/address_range.h"
#include "rule.h"
#include "site_group.h"

namespace memprof::advice {

// What a thread uses of one struct, from when it comes to it until it moves on.
struct Visit {
  const WaitSite* site;             // that waits during it
  double wait_ns;                   // its part of that site's wait, and of others like it
  std::uint64_t start;              // the struct's address
  std::vector<AddressRange> bytes;  // within the struct; never empty
  bool is_scan;
  bool is_dependent;  // it comes to its lines one after another, and not at once
};

// How many cache lines hold those bytes of a struct that starts at `start`.
double lines_of(std::span<const AddressRange> bytes, std::uint64_t start, std::uint64_t line_size);

// Only code that waits for misses makes visits, each in proportion to that wait. So start-up, which
// writes every field once and waits for page faults, makes no field look hot.
struct StructVisits {
  const types::Type* type;
  SiteGroup group;
  std::vector<Visit> visits;
};

// Calls `then` for each struct that is waited for, now or after another pass.
void find_visits(Inquiry& inquiry, const std::function<void(const StructVisits&)>& then);

}  // namespace memprof::advice
