#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "rule.h"

namespace memprof::advice {

// What the pages of one object, or of several together, cost in faults and TLB misses.
struct PageUse {
  // How its memory was got, which decides the edit.
  enum class Source : std::uint8_t {
    kBlock,      // blocks large enough for pages of their own, or the program's own mappings
    kAllocator,  // small blocks, and the rest of malloc's heap
    kVariable,
    kMapping,  // anonymous memory of which nothing more is known
  };

  Source source = Source::kMapping;
  std::string object;
  std::string allocated;        // "at world.cc:40", "by main in sim", or empty
  std::string allocation_line;  // "world.cc:40", or empty
  CodeSite code;                // that waits most
  // Of the allocation if that is known, and else of the code.
  symbols::Language language = symbols::Language::kOther;
  bool starts_as_zeros = false;  // from calloc or mmap

  std::uint64_t largest_size = 0;
  std::uint64_t bytes = 0;            // that it takes at once
  std::uint64_t allocated_bytes = 0;  // over the run, and no less than `bytes`

  std::uint64_t fault_ns = 0;
  // The share of that which is for memory that the process had had before, and given back.
  double repeated_share = 0;
  std::uint64_t walk_ns = 0;
  std::uint64_t line_after_walk_ns = 0;  // the wait for lines, by accesses that missed the TLB
  // The wait of those three kinds, where the page's size is known.
  std::uint64_t on_small_pages_ns = 0;
  std::uint64_t on_huge_pages_ns = 0;

  std::uint64_t wait_ns() const { return fault_ns + walk_ns + line_after_walk_ns; }
  // Most of its faults would go if the memory were kept.
  bool is_taken_again() const { return repeated_share >= 0.5; }
};

struct PageUses {
  std::vector<PageUse> objects;  // the largest wait first
  std::uint64_t release_ns = 0;  // in the system calls that give pages back
  bool runs_java = false;
  bool has_jemalloc = false;
};

// Adds a pass to the query.
void collect_page_uses(Inquiry& inquiry, std::function<void(const PageUses&)> then);

// With its names and wait, for the object's busiest code.
Finding finding_for(const PageUse& use, Kind kind);

// The first touch of a byte in small pages: as the recorder timed it, or else as a slow guest
// takes.
double fault_ns_per_byte(const query::Query& query);

}  // namespace memprof::advice
