#include "change_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "memprof/report/report.h"

namespace memprof::diff {
namespace {

using table::Cell;
using table::Fit;

Cell sharing_cell(const Cost* cost) {
  return cost != nullptr && cost->sharing ? Cell(std::string(c2c::verdict_name(*cost->sharing)))
                                          : Cell();
}

class RowMaker {
 public:
  RowMaker(std::vector<table::Column> names, const TableStyle& style, bool with_sharing)
      : names_(std::move(names)), style_(style), with_sharing_(with_sharing) {}

  std::vector<table::Column> columns(bool has_renamed) const {
    std::vector<table::Column> figures{
        {"before", "Before", Fit::kNumber},           {"after", "After", Fit::kNumber},
        {"growth", "Change", Fit::kNumber},           {"noise", "Noise", Fit::kNumber},
        {"growth_share", "Of total", Fit::kOptional}, {"change", "Verdict"}};
    if (with_sharing_) {
      figures.insert(figures.end(), {{"sharing_before", "Was", Fit::kWhole, "none"},
                                     {"sharing_after", "Is", Fit::kWhole, "none"}});
    }
    figures = in_order(std::move(figures), names_);
    figures.push_back({"renamed_from", has_renamed ? "Formerly" : "", Fit::kSymbol, ""});
    return figures;
  }

  table::Row row(const Match& match) const {
    std::vector<Cell> cells = figures(match.old_estimate(), match.new_estimate());
    if (with_sharing_) {
      cells.insert(cells.end(), {sharing_cell(match.before), sharing_cell(match.after)});
    }
    cells = in_order(std::move(cells), match.either().name);
    cells.push_back(is_renamed(match) ? Cell(name_text(*match.before)) : Cell());
    // People have the noise to go by.
    return {.cells = std::move(cells),
            .thin = !style_.for_people &&
                    std::max(match.old_estimate().draws(), match.new_estimate().draws()) <
                        report::kFewestTrustedSamples};
  }

  table::Row remainder(const Estimate& before, const Estimate& after, std::uint64_t rows) const {
    std::vector<Cell> cells = figures(before, after);
    cells.resize(cells.size() + (with_sharing_ ? 2 : 0));
    cells = in_order(std::move(cells), std::vector<Cell>(names_.size()));
    cells.emplace_back();
    return {.cells = std::move(cells), .remainder_of = rows};
  }

  static bool is_renamed(const Match& match) {
    return match.before && match.after && name_text(*match.before) != name_text(*match.after);
  }

 private:
  // People read names last, where a long one disturbs nothing.
  template <typename Item>
  std::vector<Item> in_order(std::vector<Item> figures, const std::vector<Item>& names) const {
    figures.insert(style_.for_people ? figures.end() : figures.begin(), names.begin(), names.end());
    return figures;
  }

  std::vector<Cell> figures(const Estimate& before, const Estimate& after) const {
    const Change change = Change::between(before, after, style_.uncertainty);
    const double share = change.growth / static_cast<double>(style_.old_total);
    if (!style_.for_people) {
      return {before.sum,           after.sum, change.growth,
              change.whole_noise(), share,     std::string(verdict_name(change.verdict()))};
    }
    return {amount_text(static_cast<double>(before.sum), style_.unit),
            amount_text(static_cast<double>(after.sum), style_.unit),
            (change.growth > 0 ? "+" : "") + amount_text(change.growth, style_.unit),
            amount_text(change.noise, style_.unit),
            fmt::format("{:+.1f}%", 100 * share),
            verdict_text(change.verdict())};
  }

  std::vector<table::Column> names_;
  const TableStyle& style_;
  bool with_sharing_;
};

}  // namespace

std::string amount_text(double amount, Unit unit) {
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
                     (unit == Unit::kNanoseconds ? kTimes : kCounts).at(scale));
}

std::string verdict_text(Verdict verdict) {
  return verdict == Verdict::kNoise ? "within noise" : std::string(verdict_name(verdict));
}

table::Table change_table(std::span<const Match> matches, std::vector<table::Column> names,
                          const TableStyle& style, bool with_sharing) {
  const RowMaker maker(std::move(names), style, with_sharing);
  const double least = style.least_share * static_cast<double>(style.old_total);
  std::vector<table::Row> rows;
  Estimate old_rest;
  Estimate new_rest;
  bool has_renamed = false;
  for (const Match& match : matches) {
    const std::uint64_t larger = std::max(match.old_estimate().sum, match.new_estimate().sum);
    if (rows.size() < style.most_rows && static_cast<double>(larger) >= least) {
      rows.push_back(maker.row(match));
      has_renamed |= RowMaker::is_renamed(match);
    } else {
      old_rest.add(match.old_estimate());
      new_rest.add(match.new_estimate());
    }
  }
  if (const std::size_t rest = matches.size() - rows.size(); rest != 0) {
    rows.push_back(maker.remainder(old_rest, new_rest, rest));
  }
  table::Table table{.columns = maker.columns(has_renamed), .marks_rows = !style.for_people};
  table.set_rows(std::move(rows));
  return table;
}

}  // namespace memprof::diff
