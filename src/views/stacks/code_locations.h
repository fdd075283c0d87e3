#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memprof/table/stack_profile.h"
#include "memprof/views/view.h"

namespace memprof::views {

// In an order that does not depend on the order of the places.
struct CodeLocations {
  std::vector<table::BinaryMapping> mappings;
  std::vector<table::CodeLocation> locations;
  std::vector<std::uint32_t> location_of_place;
};

// Finds the mapping, functions and source lines of each of some distinct places.
CodeLocations locate_code(Analysis& analysis, std::span<const access::CodePlace> places);

}  // namespace memprof::views
