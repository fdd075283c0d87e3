#include "memprof/query/field_keys.h"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/ratio.h"

namespace memprof::query {
namespace {

using access::FoundField;

struct TypingOutcome {
  std::string_view key;
  std::string_view phrase;
};

// The first are in the order of types::Evidence.
constexpr std::size_t kSourcesOfFields = 4;
constexpr std::size_t kInScalar = 4;
constexpr std::size_t kInNoMember = 5;
constexpr std::size_t kDisputed = 6;
constexpr std::size_t kOfUnknownType = 7;
constexpr auto kTypingOutcomes = std::to_array<TypingOutcome>({
    {"global", "a global's type"},
    {"local", "a local variable's type"},
    {"pointer", "a pointer's type"},
    {"allocation", "the allocation site"},
    {"scalar", "in scalars or arrays of them, which have no fields"},
    {"no_member", "in a known type but in no member of it"},
    {"disputed", "not named because the sources disagree"},
    {"unknown", "of no known type"},
});

std::string typed_share(std::uint64_t part, std::uint64_t whole) {
  const double percent = 100 * ratio_of(part, whole);
  return part != 0 && percent < 0.05        ? "<0.1%"
         : part != whole && percent > 99.95 ? ">99.9%"
                                            : fmt::format("{:.1f}%", percent);
}

}  // namespace

void field_names(KeyReader& reader, access::Batch batch, Values out) {
  std::ranges::transform(reader.fields_of(batch), out.begin(), &FoundField::name);
}

void type_names(KeyReader& reader, access::Batch batch, Values out) {
  std::ranges::transform(reader.fields_of(batch), out.begin(), [](const FoundField& found) {
    return found.field != nullptr ? found.field->type_name : access::kNoName;
  });
}

void type_offsets(KeyReader& reader, access::Batch batch, Values out) {
  std::ranges::transform(reader.fields_of(batch), out.begin(), [](const FoundField& found) {
    return found.field != nullptr ? found.field->typeoff : found.name;
  });
}

std::size_t TypingCounts::outcome_of(const FoundField& found) {
  if (found.field == nullptr) {
    return found.is_disputed ? kDisputed : kOfUnknownType;
  }
  return found.field->is_member    ? static_cast<std::size_t>(found.evidence)
         : found.field->is_in_hole ? kInNoMember
                                   : kInScalar;
}

void TypingCounts::outcomes(KeyReader& reader, access::Batch batch, Values out) {
  std::ranges::transform(reader.fields_of(batch), out.begin(), outcome_of);
}

const SortKey& TypingCounts::key() {
  static constexpr SortKey kOutcome{"typing",        "",       ValueKind::kNumber,
                                    Needs::kHistory, outcomes, ""};
  return kOutcome;
}

TypingCounts::TypingCounts(const Grouped& grouped, std::span<const access::EventTraits> tables) {
  for (std::uint32_t row = 0; row < grouped.rows.size(); ++row) {
    const GroupTable::Key key = grouped.rows.key(row);
    if (holds_accesses(tables, KeyLayout::table(key))) {
      samples_.at(grouped.layout.value(key, 0)) += grouped.rows.totals(row).samples;
    }
  }
}

void TypingCounts::add(const TypingCounts& other) {
  std::ranges::transform(samples_, other.samples_, samples_.begin(), std::plus());
}

bool TypingCounts::has_any_type() const {
  return samples_[kOfUnknownType] != std::reduce(samples_.begin(), samples_.end());
}

std::optional<table::Caveat> TypingCounts::describe(std::vector<table::Field>& fields) const {
  const std::uint64_t all = std::reduce(samples_.begin(), samples_.end());
  const std::uint64_t named = std::reduce(samples_.begin(), samples_.begin() + kSourcesOfFields);
  std::vector<std::string> sources;
  std::vector<std::string> rest;
  for (std::size_t index = 0; index < kOutcomes; ++index) {
    const TypingOutcome& outcome = kTypingOutcomes.at(index);
    fields.push_back({fmt::format("typing.{}", outcome.key), samples_.at(index)});
    if (samples_.at(index) != 0) {
      const bool is_source = index < kSourcesOfFields;
      (is_source ? sources : rest)
          .push_back(fmt::format("{} {} {}", typed_share(samples_.at(index), all),
                                 is_source ? "from" : "are", outcome.phrase));
    }
  }
  if (!has_any_type()) {
    return std::nullopt;  // the keys' own sentence says why
  }
  return table::Caveat{
      "typed_share", table::Severity::kNote,
      fmt::format("The field is known for {} of the samples{}{}.{}{}{}", typed_share(named, all),
                  sources.empty() ? "" : ": ", fmt::join(sources, ", "), rest.empty() ? "" : " ",
                  fmt::join(rest, "; "), rest.empty() ? "" : ".")};
}

}  // namespace memprof::query
