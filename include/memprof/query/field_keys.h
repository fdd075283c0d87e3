#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "memprof/query/aggregate.h"

// The keys that come from DWARF types, and what a report says of how far they got.
namespace memprof::query {

void field_names(KeyReader& reader, access::Batch batch, Values out);
void type_names(KeyReader& reader, access::Batch batch, Values out);
void type_offsets(KeyReader& reader, access::Batch batch, Values out);

// How many samples got a field, from which source, and why the others did not.
class TypingCounts {
 public:
  // Its rows are what the constructor takes. Nothing unless one of `keys` needs types.
  static std::optional<Grouping> grouping_for(const SortKeys& keys);

  TypingCounts() = default;
  // `tables` are the events that the rows' table numbers stand for.
  TypingCounts(const Grouped& grouped, std::span<const access::EventTraits> tables);

  void add(const access::FoundField& found) { ++samples_[outcome_of(found)]; }
  void add(const TypingCounts& other);
  // Adds a sentence to the header, and the fields "typing.*".
  void describe(table::Document& document) const;

 private:
  static constexpr std::size_t kOutcomes = 8;

  static std::size_t outcome_of(const access::FoundField& found);
  static void outcomes(KeyReader& reader, access::Batch batch, Values out);

  std::array<std::uint64_t, kOutcomes> samples_{};
};

}  // namespace memprof::query
