#include "tables/wait_table.h"

#include <algorithm>
#include <functional>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "summary/verdict.h"
#include "tables/row_parts.h"

namespace memprof::views {
namespace {

using access::WaitSum;

constexpr double kSecondCauseShare = 0.25;

class WaitRowMaker {
 public:
  WaitRowMaker(std::shared_ptr<const Grouped> grouped, std::span<const access::EventTraits> tables,
               Ranking ranking, const access::NamePool& names, access::Measure measure,
               PathLimit call_paths, std::vector<KeyedColumn> last_columns)
      : grouped_(std::move(grouped)),
        rows_(grouped_->rows, tables),
        ranking_(std::move(ranking)),
        names_(names),
        measure_(measure),
        call_paths_(call_paths) {
    if (grouped_->callers) {
      paths_.emplace(*grouped_->callers, tables);
    }
    add_key_columns();
    add_wait_columns();
    add_count_columns();
    for (KeyedColumn& each : last_columns) {
      columns_.push_back(std::move(each.column));
      makers_.emplace_back(
          [cell = std::move(each.cell)](const RowSums& /*sums*/, GroupTable::Key key) {
            return key.empty() ? table::Cell() : cell(key);
          });
    }
  }
  WaitRowMaker(const WaitRowMaker&) = delete;
  WaitRowMaker& operator=(const WaitRowMaker&) = delete;

  // All but the rows.
  table::Table frame() const {
    const bool by_wait = all().wait_ns != 0;
    table::Column wait = wait_column(measure_);
    wait.title = by_wait ? wait.title : "";
    std::vector<table::Column> child_columns{
        std::move(wait), {"cpu_ns", by_wait ? "" : "CPU time", table::Fit::kNumber, "-", 0, true}};
    std::ranges::move(path_columns(), std::back_inserter(child_columns));
    return {.fields = totals(),
            .columns = columns_,
            .child_key = paths_ ? "callers" : "",
            .child_columns = std::move(child_columns),
            .row_count = ranking_.rows.size() + (ranking_.rows_in_remainder != 0 ? 1 : 0)};
  }

  table::Row row(std::size_t place) const {
    if (place == ranking_.rows.size()) {
      return {.cells = cells(ranking_.remainder, {}), .remainder_of = ranking_.rows_in_remainder};
    }
    const std::uint32_t row = ranking_.rows[place];
    const RowSums sums = rows_.sums(row);
    // Where lines are saved, callers are shown only by what the table is ranked by.
    const bool has_callers =
        paths_ && (!call_paths_.saves_lines || sums.wait.wait_ns != 0 || all().wait_ns == 0);
    return {.cells = cells(sums, grouped_->rows.key(row)),
            .children = has_callers ? callers(place) : std::vector<table::Row>()};
  }

 private:
  // A remainder has an empty key.
  using MakeCell = std::function<table::Cell(const RowSums&, GroupTable::Key)>;

  const WaitSum& all() const { return ranking_.all.wait; }

  std::vector<table::Field> totals() const {
    const bool is_bound = measure_ == access::Measure::kWaitBound;
    std::vector<table::Field> fields{{"basis", std::string(is_bound ? "upper_bound" : "measured")},
                                     {"cpu_ns", all().cpu_ns},
                                     {"wait_ns", all().wait_ns},
                                     {"error_ns", all().error_ns(all())}};
    for (std::size_t cause = 0; cause < access::kCauseCount; ++cause) {
      fields.push_back({cause_key(cause), all().causes.at(cause)});
    }
    return fields;
  }

  template <typename Make>
  void add(table::Column column, Make make) {
    columns_.push_back(std::move(column));
    makers_.emplace_back(
        [make](const RowSums& sums, GroupTable::Key /*key*/) { return table::Cell(make(sums)); });
  }

  void add_key_columns() {
    const query::KeyLayout& layout = grouped_->layout;
    for (std::size_t index = 0; index < layout.keys().size(); ++index) {
      table::Column& column = columns_.emplace_back(key_column(*grouped_, ranking_, index));
      column.unknown_text = column.unknown_text == "N/A" ? "not known" : column.unknown_text;
      makers_.emplace_back([this, &layout, index](const RowSums& /*sums*/, GroupTable::Key key) {
        return key.empty() ? table::Cell()
                           : layout.keys()[index]->cell(layout.value(key, index), names_);
      });
    }
  }

  void add_wait_columns() {
    using table::Fit;
    const auto add_for_people = [&](table::Column column, auto make) {
      add(only_for(Audience::kPeople, std::move(column)), make);
    };
    add(wait_column(measure_), [](const RowSums& row) { return row.wait.wait_ns; });
    add({"error_ns"}, [this](const RowSums& row) { return row.wait.error_ns(all()); });
    add_for_people(
        {.key = "wait_share",
         .title = "Of CPU",
         .fit = Fit::kOptional,
         .decimals = 0,
         .priority = 3},
        [this](const RowSums& row) { return share_cell(row.wait.wait_ns, all().cpu_ns); });
    add_for_people(
        {.key = "error_share", .title = "+-", .fit = Fit::kOptional, .decimals = 0, .priority = 1},
        [this](const RowSums& row) { return share_cell(row.wait.error_ns(all()), all().cpu_ns); });
    if (knows_a_cause(all())) {
      add_for_people({"cause", "Cause"}, [](const RowSums& row) { return cause_text(row.wait); });
    }
  }

  void add_count_columns() {
    using table::Fit;
    // Where there is hardly any wait, the CPU time is what a row has to say.
    const bool waits = all().wait_ns != 0 && judge_wait(all()) != WaitVerdict::kNotMemory;
    add({.key = "cpu_ns",
         .title = "CPU time",
         .fit = waits ? Fit::kOptional : Fit::kNumber,
         .is_duration = true,
         .priority = 2},
        [](const RowSums& row) { return row.wait.cpu_ns; });
    add({"samples", "Samples", Fit::kOptional}, [](const RowSums& row) { return row.samples; });
    for (std::size_t cause = 0; cause < access::kCauseCount; ++cause) {
      add({cause_key(cause)}, [cause](const RowSums& row) { return row.wait.causes.at(cause); });
    }
  }

  std::vector<table::Cell> cells(const RowSums& sums, GroupTable::Key key) const {
    std::vector<table::Cell> cells;
    cells.reserve(makers_.size());
    for (const MakeCell& make : makers_) {
      cells.push_back(make(sums, key));
    }
    return cells;
  }

  std::vector<table::Row> callers(std::size_t place) const {
    return caller_rows(
        *grouped_->callers, ranking_.callers[place], names_, call_paths_,
        [&](std::uint32_t path) { return paths_->sums(path); },
        [](const RowSums& sums) {
          return std::vector<table::Cell>{sums.wait.wait_ns, sums.wait.cpu_ns};
        });
  }

  std::shared_ptr<const Grouped> grouped_;
  query::JoinedRows rows_;
  std::optional<query::JoinedRows> paths_;
  Ranking ranking_;
  const access::NamePool& names_;
  access::Measure measure_;
  PathLimit call_paths_;
  std::vector<table::Column> columns_;
  std::vector<MakeCell> makers_;
};

}  // namespace

std::string cause_key(std::size_t cause) {
  return fmt::format("causes.{}", access::kCauseNames.at(cause).key);
}

std::string cause_text(const WaitSum& wait) {
  if (wait.wait_ns == 0) {
    return {};
  }
  const auto largest = static_cast<std::size_t>(wait.largest_cause());
  std::string text(access::kCauseNames.at(largest).text);
  auto others = wait.causes;
  others.at(largest) = 0;
  if (const auto* const next = std::ranges::max_element(others);
      ratio_of(*next, wait.wait_ns) >= kSecondCauseShare) {
    text.append(", ").append(
        access::kCauseNames.at(static_cast<std::size_t>(next - others.data())).text);
  }
  return text;
}

table::Column wait_column(access::Measure measure) {
  return {.key = "wait_ns",
          .title = measure == access::Measure::kWaitBound ? "At most" : "Wait",
          .fit = table::Fit::kNumber,
          .is_duration = true};
}

bool knows_a_cause(const WaitSum& wait) {
  return wait.wait_ns != wait.causes.at(static_cast<std::size_t>(access::Cause::kUnknown));
}

table::Table wait_table(std::shared_ptr<const Grouped> grouped,
                        std::span<const access::EventTraits> tables, Ranking ranking,
                        const access::NamePool& names, access::Measure measure,
                        PathLimit call_paths, std::vector<KeyedColumn> last_columns) {
  const auto maker =
      std::make_shared<const WaitRowMaker>(std::move(grouped), tables, std::move(ranking), names,
                                           measure, call_paths, std::move(last_columns));
  table::Table table = maker->frame();
  table.row_at = [maker](std::size_t place) { return maker->row(place); };
  return table;
}

}  // namespace memprof::views
