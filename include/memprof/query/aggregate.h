#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "memprof/query/burst_counter.h"
#include "memprof/query/event_tables.h"
#include "memprof/query/filter.h"
#include "memprof/query/group_table.h"
#include "memprof/query/sort_key.h"

namespace memprof::query {

// Below this many samples, chance alone moves a share by a third or more of itself (two standard
// errors), and a row is marked as thin.
inline constexpr std::uint64_t kFewestTrustedSamples = 30;

// A call path is this many function names. Two fit in a word.
inline constexpr std::size_t kPathLength = 4;
inline constexpr std::size_t kPathWords = kPathLength / 2;

// Where the number of a table and the values of some keys are in a GroupTable's key.
class KeyLayout {
 public:
  explicit KeyLayout(SortKeys keys);

  const SortKeys& keys() const { return keys_; }
  std::size_t words() const { return words_; }

  static std::uint32_t table(GroupTable::Key key) { return static_cast<std::uint32_t>(key[0]); }
  static void set_table(std::span<std::uint64_t> key, std::uint32_t table) {
    key[0] = key[0] >> 32 << 32 | table;
  }
  std::uint64_t value(GroupTable::Key key, std::size_t index) const;
  // Puts the values of one key into the packed keys of a batch.
  void pack(std::size_t index, std::span<const std::uint64_t> values,
            std::span<std::uint64_t> packed) const;

 private:
  struct Place {
    std::size_t word;
    unsigned shift;
  };

  SortKeys keys_;
  std::vector<Place> places_;
  std::size_t words_ = 1;
};

inline constexpr std::string_view kNotWaiting = "(not waiting)";

struct Grouping {
  SortKeys keys;
  bool with_callers = false;
  bool only_ticks = false;
  // A tick that did not wait, and so has no level or the like, gets the hint kNotWaiting for it.
  bool names_idle_ticks = false;
};

struct Grouped {
  KeyLayout layout;
  // A row's table is one of the EventTables, or the one after them. That has a timer's ticks that
  // are on no access: they are CPU time, and are in no event's table.
  GroupTable rows;
  // Each row again, split by call path: the key has kPathWords more at its end.
  std::optional<GroupTable> callers;
  // In a probe recording: for each row of accesses, its bursts, up to kFewestTrustedSamples.
  std::vector<std::uint8_t> bursts;
};

struct Aggregate {
  std::vector<Grouped> groupings;
  access::SampleCounts counts;
  std::uint64_t filtered = 0;
};

// Groups the samples in several ways at once. It makes the profile keep every tick.
Aggregate aggregate(Analysis& analysis, const Filter& filter, std::span<const Grouping> groupings,
                    const EventTables& events);

}  // namespace memprof::query
