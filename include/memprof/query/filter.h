#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/abi/data_source.h"
#include "memprof/base/memo.h"
#include "memprof/query/sort_key.h"
#include "memprof/query/time_ranges.h"

namespace memprof::query {

// The names that one key must have one of.
struct NameList {
  const SortKey* key = nullptr;
  std::vector<std::string> typed;
  bool (*is_called)(std::string_view name, std::string_view typed) = nullptr;
};

// Which samples to look at. A sample must pass every test, and an empty list is no test.
struct Filter {
  abi::AccessTypes types = abi::AccessTypes::kBoth;
  std::vector<std::uint32_t> pids;
  std::vector<std::uint32_t> tids;
  std::vector<std::uint32_t> cpus;
  std::vector<std::string> comms;
  std::vector<std::string> dsos;     // a path stands for its last part
  std::vector<std::string> symbols;  // see is_function_called
  std::vector<TimeRange> times;

  Needs needs() const;
  // Those of comms, dsos and symbols that are not empty.
  std::vector<NameList> name_lists() const;
};

// A C++ function may be typed without its return type, its arguments or its "[clone ...]".
bool is_function_called(std::string_view function, std::string_view typed);

// Splits at commas, but not at those inside the brackets of a C++ name.
std::vector<std::string> split_names(std::string_view list);

// Applies a filter. Each worker has its own copy.
class SampleFilter {
 public:
  // Makes a pass over the samples if a time range is relative to them.
  SampleFilter(const Filter& filter, Analysis& analysis);

  // Moves the samples that pass to the front of `batch`, and gives them.
  std::span<access::Access> apply(KeyReader& reader, std::span<access::Access> batch);

 private:
  struct KeyTest {
    const SortKey* key;
    std::vector<std::uint64_t> ids;  // ascending
    NameList names;
    Memo<bool> verdicts;

    bool passes(std::uint64_t value, const access::NamePool& pool) const;
  };

  abi::AccessTypes types_;
  bool tests_time_;
  std::vector<timeline::Range> times_;
  std::vector<KeyTest> tests_;
};

}  // namespace memprof::query
