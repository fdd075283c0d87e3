#include "change_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "memprof/query/ranking.h"

namespace memprof::diff {
namespace {

using table::Cell;
using table::Fit;

Cell sharing_cell(const Cost* cost) {
  return cost != nullptr && cost->sharing ? Cell(std::string(c2c::sharing_name(*cost->sharing)))
                                          : Cell();
}

std::string wait_text(const Cost& cost, bool has_wait) {
  return has_wait ? amount_text(static_cast<double>(cost.wait_ns), Unit::kNanoseconds) : "?";
}

class RowMaker {
 public:
  RowMaker(std::vector<table::Column> names, const TableStyle& style, bool with_sharing)
      : names_(std::move(names)), style_(style), with_sharing_(with_sharing) {}

  std::vector<table::Column> columns(bool has_renamed) const {
    std::vector<table::Column> figures{
        {"before", "Before", Fit::kNumber},           {"after", "After", Fit::kNumber},
        {"growth", "Change", Fit::kNumber},           {"noise", "Noise", Fit::kOptional},
        {"growth_share", "Of total", Fit::kOptional}, {"change", "Verdict"}};
    if (shows_wait_in_text()) {
      // Optional columns go from the right, so the wait is the last of them to go.
      figures.insert(figures.begin() + kWaitColumnInText, {"wait", "Wait", Fit::kOptional});
    }
    if (with_sharing_) {
      figures.insert(figures.end(), {{"sharing_before", "Was", Fit::kWhole, "none"},
                                     {"sharing_after", "Is", Fit::kWhole, "none"}});
    }
    figures = in_order(std::move(figures), names_);
    figures.push_back({"renamed_from", has_renamed ? "Formerly" : "", Fit::kSymbol, ""});
    if (!style_.for_people) {
      figures.insert(figures.end(), {{.key = "wait_before_ns", .ends_csv = true},
                                     {.key = "wait_after_ns", .ends_csv = true}});
    }
    return figures;
  }

  table::Row row(const Match& match) const {
    std::vector<Cell> cells = figures(match.old_cost(), match.new_cost(), match.change);
    if (with_sharing_) {
      cells.insert(cells.end(), {sharing_cell(match.before), sharing_cell(match.after)});
    }
    cells = in_order(std::move(cells), match.either().name);
    cells.push_back(is_renamed(match) ? Cell(name_text(*match.before)) : Cell());
    add_wait_fields(cells, match.old_cost(), match.new_cost());
    // People have the noise to go by.
    return {.cells = std::move(cells),
            .thin = !style_.for_people &&
                    std::max(match.old_cost().estimate.draws(), match.new_cost().estimate.draws()) <
                        query::kFewestTrustedSamples};
  }

  table::Row remainder(const Cost& before, const Cost& after, const Change& change,
                       std::uint64_t rows) const {
    std::vector<Cell> cells = figures(before, after, change);
    cells.resize(cells.size() + (with_sharing_ ? 2 : 0));
    cells = in_order(std::move(cells), std::vector<Cell>(names_.size()));
    cells.emplace_back();
    add_wait_fields(cells, before, after);
    return {.cells = std::move(cells), .remainder_of = rows};
  }

  static bool is_renamed(const Match& match) {
    return match.before && match.after && name_text(*match.before) != name_text(*match.after);
  }

 private:
  static constexpr std::ptrdiff_t kWaitColumnInText = 3;

  bool shows_wait_in_text() const {
    return style_.for_people && (style_.has_old_wait || style_.has_new_wait);
  }

  void add_wait_fields(std::vector<Cell>& cells, const Cost& before, const Cost& after) const {
    if (!style_.for_people) {
      cells.insert(cells.end(),
                   {wait_cell(before, style_.has_old_wait), wait_cell(after, style_.has_new_wait)});
    }
  }

  // People read names last, where a long one disturbs nothing.
  template <typename Item>
  std::vector<Item> in_order(std::vector<Item> figures, const std::vector<Item>& names) const {
    figures.insert(style_.for_people ? figures.end() : figures.begin(), names.begin(), names.end());
    return figures;
  }

  std::vector<Cell> figures(const Cost& old_cost, const Cost& new_cost,
                            const Change& change) const {
    const Estimate& before = old_cost.estimate;
    const Estimate& after = new_cost.estimate;
    const double share = change.growth / static_cast<double>(style_.old_total);
    if (!style_.for_people) {
      return {before.sum,           after.sum, change.growth,
              change.whole_noise(), share,     std::string(verdict_name(change.verdict()))};
    }
    std::vector<Cell> cells{
        amount_text(static_cast<double>(before.sum), style_.unit),
        amount_text(static_cast<double>(after.sum), style_.unit),
        (change.growth > 0 ? "+" : "") + amount_text(change.growth, style_.unit),
        amount_text(change.noise, style_.unit),
        fmt::format("{:+.1f}%", 100 * share),
        verdict_text(change.verdict())};
    if (shows_wait_in_text()) {
      cells.insert(cells.begin() + kWaitColumnInText,
                   fmt::format("{} -> {}", wait_text(old_cost, style_.has_old_wait),
                               wait_text(new_cost, style_.has_new_wait)));
    }
    return cells;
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

Cell wait_cell(const Cost& cost, bool has_wait) { return has_wait ? Cell(cost.wait_ns) : Cell(); }

table::Table change_table(std::span<const Match> matches, std::vector<table::Column> names,
                          const TableStyle& style, const NoiseBound& noise, bool with_sharing) {
  const RowMaker maker(std::move(names), style, with_sharing);
  const double least = style.least_share * static_cast<double>(style.old_total);
  std::vector<table::Row> rows;
  Cost old_rest;
  Cost new_rest;
  bool has_renamed = false;
  for (const Match& match : matches) {
    const std::uint64_t larger =
        std::max(match.old_cost().estimate.sum, match.new_cost().estimate.sum);
    if (rows.size() < style.most_rows && static_cast<double>(larger) >= least) {
      rows.push_back(maker.row(match));
      has_renamed |= RowMaker::is_renamed(match);
    } else {
      old_rest.add(match.old_cost());
      new_rest.add(match.new_cost());
    }
  }
  if (const std::size_t rest = matches.size() - rows.size(); rest != 0) {
    rows.push_back(maker.remainder(old_rest, new_rest, noise.between(old_rest, new_rest), rest));
  }
  table::Table table{.columns = maker.columns(has_renamed), .marks_rows = !style.for_people};
  table.set_rows(std::move(rows));
  return table;
}

}  // namespace memprof::diff
