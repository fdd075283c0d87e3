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
  // The constructor takes the rows of a grouping by this.
  static const SortKey& key();

  TypingCounts() = default;
  // `tables` are the events that the rows' table numbers stand for.
  TypingCounts(const Grouped& grouped, std::span<const access::EventTraits> tables);

  void add(const access::FoundField& found) { ++samples_[outcome_of(found)]; }
  void add(const TypingCounts& other);
  bool has_any_type() const;
  // Adds the fields "typing.*", and gives the same in words unless no type is known.
  std::optional<table::Caveat> describe(std::vector<table::Field>& fields) const;

 private:
  static constexpr std::size_t kOutcomes = 8;

  static std::size_t outcome_of(const access::FoundField& found);
  static void outcomes(KeyReader& reader, access::Batch batch, Values out);

  std::array<std::uint64_t, kOutcomes> samples_{};
};

}  // namespace memprof::query
