#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "memprof/query/query.h"
#include "memprof/query/sort_key.h"
#include "memprof/table/table.h"

namespace memprof::diff {

inline constexpr double kDefaultDrift = 0.15;

struct Options {
  query::SortKeys keys;
  std::uint64_t most_rows = UINT64_MAX;
  // Shares of the whole of the first recording.
  double least_share = 0;
  std::optional<double> fail_above;  // for the total
  std::optional<double> fail_row_above;
  double drift = kDefaultDrift;
  // People have the noise to go by, so no row is marked as thin, and they get no empty table.
  bool for_people = false;
};

struct Comparison {
  table::Document document;
  std::vector<std::string> warnings;
  std::vector<std::string> failures;  // what passed a limit of the Options, and why
};

// It runs both queries. Throws Error, also if the two recordings did not sample the same thing.
Comparison compare(query::Query& before, query::Query& after, const Options& options);

// Runs of two commands, made in pairs. They show their own drift, so Options::drift is only for a
// single pair.
class Series {
 public:
  // When the number of pairs is not fixed. The chance of a false alarm is worked out for these.
  static constexpr unsigned kFewestPairs = 4;
  static constexpr unsigned kMostPairs = 100;

  struct Run {
    query::Query& query;
    std::uint64_t elapsed_ns = 0;
  };
  // Shares of the first command's total.
  struct Standing {
    double growth = 0;
    double noise = 0;
  };

  // `commands` are only shown. Without `fixed_pairs` it takes as many as the noise calls for.
  Series(Options options, std::array<std::string, 2> commands, std::optional<unsigned> fixed_pairs);
  Series(const Series&) = delete;
  Series& operator=(const Series&) = delete;
  ~Series();

  // It runs both queries, and keeps nothing of their files. Throws as compare() does.
  void add(Run before, Run after);
  bool is_complete() const;
  // Nothing until the pairs can show their noise.
  std::optional<Standing> standing() const;
  // Throws Error.
  Comparison result() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memprof::diff
