#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "memprof/access/event_traits.h"
#include "memprof/query/group_table.h"
#include "memprof/query/query.h"
#include "memprof/query/sort_key.h"

namespace memprof::query {

// The events whose samples are shown together, under the first one's description.
struct ShownEvents {
  std::vector<access::EventTraits> tables;
  std::vector<std::uint32_t> table_of_event;
};

// Ticks count as sampled accesses only where there are no others.
bool holds_accesses(std::span<const access::EventTraits> tables, std::uint32_t table);

ShownEvents shown_events(std::span<const access::EventTraits> events, bool merge_hybrid);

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
  std::uint64_t value(GroupTable::Key key, std::size_t index) const {
    const Place& place = places_[index];
    return key[place.word] >> place.shift & place.mask;
  }
  // Puts the values of one key into the packed keys of a batch.
  void pack(std::size_t index, std::span<const std::uint64_t> values,
            std::span<std::uint64_t> packed) const;

 private:
  struct Place {
    std::size_t word;
    unsigned shift;
    std::uint64_t mask = UINT32_MAX;
  };

  SortKeys keys_;
  std::vector<Place> places_;
  std::size_t words_ = 1;
};

// Which samples to sum, by what, and what to keep of each row.
struct Grouping {
  using Extract = std::function<void(KeyReader& reader, access::Batch batch, Values out)>;

  SortKeys keys;
  // With none, all events are in table 0.
  ShownEvents events;
  bool with_callers = false;
  bool with_histograms = false;  // of levels and latencies, and with them the counts of bursts
  bool with_squares = false;
  bool names_idle_ticks = false;  // see KeyReader::values_or_not_waiting
  bool every_tick = true;         // see Wants
  // If set, only samples with one of these values of the first key pay for the other keys.
  std::optional<std::vector<std::uint64_t>> first_key_among;  // sorted
  // By default every sample is kept. Workers call these two at once.
  std::function<bool(const access::Access&)> keeps;
  // By default a tick's amount is its wait, and any other sample's its latency times its period.
  std::function<std::uint64_t(const access::Access&)> amount_of;
  // For a last key that needs state of its own: each worker calls this for that key's `extract`.
  std::function<Extract()> make_last_extract;
};

struct Grouped {
  KeyLayout layout;
  // A row's table is one of the ShownEvents, or the one after them. That has a timer's ticks that
  // are on no access: they are CPU time, and are in no event's table.
  GroupTable rows;
  // Each row again, split by call path: the key has kPathWords more at its end.
  std::optional<GroupTable> callers;
  // In a probe recording: for each row of accesses, its bursts, up to kFewestTrustedSamples.
  std::vector<std::uint8_t> bursts;
};

// Sums the query's samples in its next pass.
void group(Query& query, Grouping grouping, std::function<void(Grouped)> then);

}  // namespace memprof::query
