#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/abi/data_source.h"
#include "memprof/base/memo.h"
#include "memprof/query/sort_key.h"
#include "memprof/timeline/overlay.h"

namespace memprof::query {

// One range of --time: in the recording's nanoseconds, or in millionths of its length.
struct TimeRange {
  timeline::Range range;
  bool relative = false;

  // `whole` runs from the first sample to the last. Nothing if no moment is in the range.
  std::optional<timeline::Range> within(timeline::Range whole) const;
};

// Gives nanoseconds.
std::optional<std::uint64_t> parse_seconds(std::string_view text);
// perf's forms: "START,STOP" in seconds, with either left out, and several apart by spaces;
// "0%-10%" and "10%/2" (the second tenth), several apart by commas. Throws UsageError.
std::vector<TimeRange> parse_time_ranges(std::string_view text);

// The values that one key must have one of, as the user typed them.
struct Condition {
  const SortKey* key = nullptr;
  std::string_view phrase;  // before the values in a sentence: "threads named"
  std::vector<std::string> typed;
  bool is_checked = true;  // a value that no sample has gets a warning

  // Its values hold sizes, lines or offsets.
  bool changes_with_edits() const {
    return key->topic == Topic::kObject || key->topic == Topic::kInstruction || key->names_line();
  }
};

// Which samples to look at. A sample must pass every test.
struct Filter {
  abi::AccessTypes types = abi::AccessTypes::kBoth;
  std::vector<TimeRange> times;  // none is no test
  std::vector<Condition> conditions;

  // A condition with the same key and phrase gets the values too. Throws UsageError for a value
  // that the key cannot have.
  void add(Condition condition);
  Needs needs() const;
  bool has_relative_times() const { return std::ranges::any_of(times, &TimeRange::relative); }
  // What it keeps, for a file that is read far from the command that made it. Nothing if all.
  std::optional<std::string> sentence() const;
};

// From "KEY=VALUE". Throws UsageError.
Condition parse_condition(std::string_view text);

// A function may be typed without its return type, template arguments, arguments or "[clone ...]".
bool is_function_called(std::string_view function, std::string_view typed);

// Splits at commas, but not at those inside the brackets of a C++ name.
std::vector<std::string> split_names(std::string_view list);

// Applies a condition to the values of its key, and notes which of the typed ones it has met.
class ValueTest {
 public:
  explicit ValueTest(Condition condition);

  const SortKey& key() const { return *condition_.key; }
  bool passes(std::uint64_t value, const access::NamePool& names);
  void merge(const ValueTest& other);
  // The condition with only the values that it has not met.
  Condition unmet() const;

 private:
  bool meet_name(access::NameId name, const access::NamePool& names);

  Condition condition_;
  std::vector<std::pair<std::uint64_t, std::size_t>> numbers_;  // ascending, and which typed value
  Memo<bool> names_;
  std::vector<bool> met_;
};

// Applies a filter. Each worker has its own copy.
class SampleFilter {
 public:
  // Makes a pass over the samples if a time range is relative to them.
  SampleFilter(const Filter& filter, Analysis& analysis);

  // Moves the samples that pass to the front of `batch`, and gives them.
  std::span<access::Access> apply(KeyReader& reader, std::span<access::Access> batch);
  void merge(const SampleFilter& other);
  std::span<const ValueTest> tests() const { return tests_; }

 private:
  abi::AccessTypes types_;
  bool tests_time_;
  std::vector<timeline::Range> times_;
  std::vector<ValueTest> tests_;
};

}  // namespace memprof::query
