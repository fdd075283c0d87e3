#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "memprof/access/access.h"
#include "memprof/query/analysis.h"
#include "memprof/table/table.h"

namespace memprof::query {

// A key's value for a sample is one integer, and zero where it is not known.
enum class ValueKind : std::uint8_t {
  kName,  // a NameId
  kId,    // a 32-bit id, plus one
  kNumber,
  kSize,
  kTime,  // in nanoseconds, plus one
  kAddress,
  kVirtualAddress,  // the same in two processes is not the same place
};

// What a key tells of a sample, where a report treats some keys unlike the others.
enum class Topic : std::uint8_t {
  kOther,
  kLevel,
  kMeasurement,  // anything else about a cache or a latency
  kFunction,
  kInstruction,
  kObject,
  kType,
  kDataPlace,  // a variable, mapping or address
  kPage,       // what the kernel says of the address's page
  kTaskId,
};

// Its remedy depends on whether there is debug info that cannot be read.
inline constexpr std::string_view kNoTypes = "no debug info gives the type of what was sampled";

using Values = std::span<std::uint64_t>;

// Parsing, help, grouping, filters and listings all work from one table of these.
struct SortKey {
  std::string_view name;
  std::string_view title;
  ValueKind kind;
  Needs needs;
  void (*extract)(KeyReader& reader, access::Batch batch, Values out);
  // Follows "NAME is not known: ", when that is so of every sample.
  std::string_view why_unknown;
  Topic topic = Topic::kOther;

  bool timer_cannot_know() const { return topic == Topic::kLevel || topic == Topic::kMeasurement; }
  // A tick takes its level and address from an access, but not that access's own numbers.
  bool is_never_borrowed() const {
    return kind == ValueKind::kAddress ||
           (topic == Topic::kMeasurement && kind != ValueKind::kName);
  }
  bool names_function() const { return topic == Topic::kFunction || topic == Topic::kInstruction; }
  bool names_line() const { return name == "srcline" || name == "own_line"; }
  bool needs_address() const { return topic == Topic::kObject || topic == Topic::kDataPlace; }
  bool needs_heap_names() const { return topic == Topic::kObject || topic == Topic::kType; }
  bool fits_32_bits() const { return kind == ValueKind::kName || kind == ValueKind::kId; }
  table::Column column() const;
  table::Cell cell(std::uint64_t value, const access::NamePool& names) const;
  // The reverse, for a key that is no name. Throws UsageError.
  std::uint64_t parse(std::string_view text) const;
};

using SortKeys = std::vector<const SortKey*>;

std::span<const SortKey> all_sort_keys();
// From "mem", and from "mem,sym". These throw UsageError.
const SortKey& sort_key(std::string_view typed);
SortKeys parse_sort_keys(std::string_view list);
// The process whose address a sample's data address is; unknown for the kernel's.
const SortKey& address_owner_key();
// As `own_line`, for keeping apart the source lines of files that have one name.
const SortKey& line_owner_key();
// As `object`, but it also says where a variable is defined.
const SortKey& object_with_site_key();

}  // namespace memprof::query
