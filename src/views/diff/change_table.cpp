#include "change_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "memprof/query/aggregate.h"

namespace memprof::diff {
namespace {

using table::Cell;
using table::Fit;

Cell sharing_cell(const RowCost* cost) {
  return cost != nullptr && cost->sharing ? Cell(std::string(c2c::sharing_name(*cost->sharing)))
                                          : Cell();
}

std::string wait_text(const RowCost& cost, bool has_wait) {
  return has_wait ? amount_text(static_cast<double>(cost.wait_ns), CostUnit::kNanoseconds) : "?";
}

bool is_renamed(const Match& match) {
  return match.before && match.after && name_text(*match.before) != name_text(*match.after);
}

std::vector<table::Column> columns_of(std::vector<table::Column> columns, const TableStyle& style,
                                      bool with_sharing, bool has_renamed) {
  for (table::Column& name : columns) {
    name.is_key = true;
  }
  const auto for_people = [](const char* title, Fit fit) {
    return table::only_for(table::Audience::kPeople, {"", title, fit});
  };
  const auto for_programs = [](const char* key, bool ends_csv = false) {
    return table::only_for(table::Audience::kPrograms, {.key = key, .ends_csv = ends_csv});
  };
  // Optional columns go from the right, so the wait is the last of them to go.
  columns.insert(
      columns.end(),
      {for_people("Before", Fit::kNumber), for_people("After", Fit::kNumber),
       for_people("Change", Fit::kNumber),
       for_people(style.has_old_wait || style.has_new_wait ? "Wait" : "", Fit::kOptional),
       for_people("Noise", Fit::kOptional), for_people("Of total", Fit::kOptional),
       for_people("Verdict", Fit::kWhole), for_programs("before"), for_programs("after"),
       for_programs("growth"), for_programs("noise"), for_programs("growth_share"),
       for_programs("change")});
  if (with_sharing) {
    columns.insert(columns.end(), {{"sharing_before", "Was", Fit::kWhole, "none"},
                                   {"sharing_after", "Is", Fit::kWhole, "none"}});
  }
  columns.insert(
      columns.end(),
      {table::key_column({"renamed_from", has_renamed ? "Formerly" : "", Fit::kSymbol, ""}),
       for_programs("wait_before_ns", true), for_programs("wait_after_ns", true)});
  return columns;
}

std::vector<Cell> cells_of(const Match& match, const TableStyle& style, bool with_sharing) {
  const RowCost& before = match.old_cost();
  const RowCost& after = match.new_cost();
  const Difference& change = match.change;
  const double share = change.growth / static_cast<double>(style.old_total);
  std::vector<Cell> cells = match.either().name;
  cells.insert(
      cells.end(),
      {amount_text(static_cast<double>(before.estimate.sum), style.unit),
       amount_text(static_cast<double>(after.estimate.sum), style.unit),
       (change.growth > 0 ? "+" : "") + amount_text(change.growth, style.unit),
       fmt::format("{} -> {}", wait_text(before, style.has_old_wait),
                   wait_text(after, style.has_new_wait)),
       amount_text(change.noise, style.unit), fmt::format("{:+.1f}%", 100 * share),
       verdict_text(change.verdict()), before.estimate.sum, after.estimate.sum, change.growth,
       change.whole_noise(), share, std::string(verdict_name(change.verdict()))});
  if (with_sharing) {
    cells.insert(cells.end(), {sharing_cell(match.before), sharing_cell(match.after)});
  }
  cells.insert(cells.end(),
               {is_renamed(match) ? Cell(name_text(*match.before)) : Cell(),
                wait_cell(before, style.has_old_wait), wait_cell(after, style.has_new_wait)});
  return cells;
}

}  // namespace

std::string amount_text(double amount, CostUnit unit) {
  constexpr auto kTimes = std::to_array<std::string_view>({" ns", " us", " ms", " s"});
  constexpr auto kCounts = std::to_array<std::string_view>({"", " K", " M", " G"});
  if (amount == 0) {
    return "0";
  }
  std::size_t scale = 0;
  for (; std::abs(amount) >= 999.5 && scale + 1 < kTimes.size(); ++scale) {
    amount /= 1000;
  }
  const int decimals = scale == 0 || std::abs(amount) >= 99.95 ? 0
                       : std::abs(amount) >= 9.995             ? 1
                                                               : 2;
  return fmt::format("{:.{}f}{}", amount, decimals,
                     (unit == CostUnit::kNanoseconds ? kTimes : kCounts).at(scale));
}

std::string verdict_text(Trend verdict) {
  return verdict == Trend::kNoise ? "within noise" : std::string(verdict_name(verdict));
}

Cell wait_cell(const RowCost& cost, bool has_wait) {
  return has_wait ? Cell(cost.wait_ns) : Cell();
}

table::Table change_table(std::span<const Match> matches, std::vector<table::Column> names,
                          const TableStyle& style, const Options& options, const NoiseBound& noise,
                          bool with_sharing) {
  const double least = options.least_share * static_cast<double>(style.old_total);
  std::vector<table::Row> rows;
  RowCost old_rest{.name = std::vector<Cell>(names.size())};
  RowCost new_rest = old_rest;
  bool has_renamed = false;
  for (const Match& match : matches) {
    const SampledSum& before = match.old_cost().estimate;
    const SampledSum& after = match.new_cost().estimate;
    if (rows.size() < options.most_rows &&
        static_cast<double>(std::max(before.sum, after.sum)) >= least) {
      rows.push_back({.cells = cells_of(match, style, with_sharing),
                      .thin = !options.for_people && std::max(before.draws(), after.draws()) <
                                                         query::kFewestTrustedSamples});
      has_renamed |= is_renamed(match);
    } else {
      old_rest.add(match.old_cost());
      new_rest.add(match.new_cost());
    }
  }
  if (const std::size_t rest = matches.size() - rows.size(); rest != 0) {
    const Match sum{&old_rest, &new_rest, noise.between(old_rest, new_rest)};
    rows.push_back({.cells = cells_of(sum, style, with_sharing), .remainder_of = rest});
  }
  table::Table table{.columns = columns_of(std::move(names), style, with_sharing, has_renamed),
                     .marks_rows = !options.for_people};
  table.set_rows(std::move(rows));
  return table;
}

}  // namespace memprof::diff
