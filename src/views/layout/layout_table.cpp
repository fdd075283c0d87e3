#include "layout/layout_table.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/format.h>

#include "layout/layout_facts.h"
#include "memprof/base/ratio.h"
#include "tables/row_parts.h"
#include "tables/wait_table.h"

namespace memprof::views {
namespace {

using table::Cell;
using table::Fit;
using types::LayoutPart;

constexpr double kLongestHeatBar = 8;
constexpr auto kPartKinds =
    std::to_array<std::string_view>({"member", "hole", "element", "choice"});

class LayoutTableMaker {
 public:
  LayoutTableMaker(const TypeUsage& usage, const TypeUsages& usages, const LayoutOptions& options)
      : usage_(usage),
        usages_(usages),
        for_people_(options.for_people),
        is_verbose_(options.verbose),
        layout_(usage, usages) {}

  table::Table make() {
    if (for_people_) {
      add_place_columns();
      if (has_wait()) {
        add_wait_columns();
      }
      add_count_columns();
      if (has_latency() && (is_verbose_ || !has_wait())) {
        add_latency_columns();
      }
      add_counted({"", "Heat"}, [this](const PartFacts& facts) { return heat_bar(facts); });
      add_name_columns();
    } else {
      add_name_columns();
      add_place_columns();
      add_count_columns();
      add_latency_columns();
      add_wait_columns();
    }
    table_.set_rows(rows());
    table_.key = "fields";
    table_.title = layout_.title();
    table_.footer = layout_.footer();
    table_.fields = {{"type", usage_.type->name},
                     {"size", usage_.type->size},
                     {"line_size", usages_.line_size},
                     {"line_offset", layout_.line_offset() ? Cell(*layout_.line_offset()) : Cell()},
                     {"samples", usage_.cost.samples},
                     {"weight", usage_.cost.weight},
                     {"wait_ns", has_wait() ? Cell(usage_.cost.amount) : Cell()}};
    return std::move(table_);
  }

 private:
  using MakeCell = std::function<Cell(const PartFacts&)>;

  void add(table::Column column, MakeCell cell) {
    column.unknown_text = "";
    table_.columns.push_back(std::move(column));
    makers_.push_back(std::move(cell));
  }

  // An address does not single out one member of a union, and an untouched hole needs no zeros.
  void add_counted(table::Column column, const MakeCell& cell) {
    add(std::move(column), [this, cell](const PartFacts& facts) {
      const bool is_blank = facts.part.kind == LayoutPart::Kind::kChoice ||
                            (for_people_ && facts.part.kind == LayoutPart::Kind::kHole &&
                             !facts.counts.cost.is_seen());
      return is_blank ? Cell() : cell(facts);
    });
  }

  void add_name_columns() {
    name_column_ = table_.columns.size();
    add({"field", "Field", Fit::kSymbol}, [this](const PartFacts& facts) -> Cell {
      const LayoutPart& part = facts.part;
      if (!for_people_) {
        return part.kind == LayoutPart::Kind::kHole ? Cell() : part.name;
      }
      return fmt::format("{}{}{}", part.kind >= LayoutPart::Kind::kElement ? "  " : "", part.name,
                         part.bits != 0 ? fmt::format(":{}", part.bits) : "");
    });
    add({"field_type", "Type", Fit::kSymbol},
        [](const PartFacts& facts) { return facts.part.type.empty() ? Cell() : facts.part.type; });
    add({"kind", ""}, [](const PartFacts& facts) {
      return std::string(kPartKinds.at(static_cast<std::size_t>(facts.part.kind)));
    });
  }

  void add_place_columns() {
    add({"offset", "Offset", Fit::kNumber},
        [](const PartFacts& facts) { return facts.part.offset; });
    add({"size", "Size", Fit::kNumber}, [](const PartFacts& facts) { return facts.part.size; });
    add({"first_bit", ""}, [](const PartFacts& facts) {
      return facts.part.bits != 0 ? Cell(std::uint64_t{facts.part.first_bit}) : Cell();
    });
    add({"bits", ""}, [](const PartFacts& facts) {
      return facts.part.bits != 0 ? Cell(std::uint64_t{facts.part.bits}) : Cell();
    });
    add({"first_line", ""},
        [this](const PartFacts& facts) { return layout_.line_of(facts.part.offset); });
    add({"last_line", ""}, [this](const PartFacts& facts) {
      return layout_.line_of(facts.part.offset + std::max<std::uint64_t>(facts.part.size, 1) - 1);
    });
  }

  void add_count_columns() {
    add_counted({"loads", "Loads", Fit::kNumber}, [](auto& facts) { return facts.counts.loads; });
    add_counted({"stores", "Stores", Fit::kNumber},
                [](auto& facts) { return facts.counts.stores; });
    const bool any_reached = std::ranges::any_of(layout_.parts(), [](const PartFacts& facts) {
      return facts.reached != 0 && facts.part.kind != LayoutPart::Kind::kChoice;
    });
    add_counted({"wide", any_reached ? "Wide" : "", Fit::kNumber},
                [](auto& facts) { return facts.reached; });
    add_counted({"samples", ""}, [](auto& facts) { return facts.counts.cost.samples; });
    add_counted({"sample_share", has_wait() ? "" : "Samples%",
                 has_latency() ? Fit::kOptional : Fit::kNumber, "", 1},
                [this](auto& facts) {
                  return table::Share{ratio_of(facts.counts.cost.samples, usage_.cost.samples)};
                });
    add_counted({"weight", ""}, [](auto& facts) { return facts.counts.cost.weight; });
  }

  bool has_wait() const { return usages_.measure != access::Measure::kLatency; }
  bool has_latency() const { return usage_.cost.weight != 0; }

  double share_of_amount(const PartFacts& facts) const {
    return ratio_of(facts.counts.cost.amount, usage_.cost.amount);
  }

  void add_wait_columns() {
    add_counted(wait_column(usages_.measure), [this](const PartFacts& facts) {
      return has_wait() ? Cell(facts.counts.cost.amount) : Cell();
    });
    add_counted({"wait_share", "Share", Fit::kNumber, "", 1}, [this](const PartFacts& facts) {
      return has_wait() ? table::Share{share_of_amount(facts)} : Cell();
    });
    add_counted({"cause", knows_a_cause(usages_.wait) ? "Cause" : ""}, [this](auto& facts) -> Cell {
      const access::WaitSum& wait = facts.counts.wait;
      if (wait.wait_ns == 0) {
        return {};
      }
      return for_people_ ? cause_text(wait) : std::string(name_of(wait.largest_cause()).key);
    });
  }

  void add_latency_columns() {
    add_counted({"latency_share", "Latency%", Fit::kNumber, "", 1}, [this](auto& facts) {
      return share_cell(facts.counts.cost.scaled_latency, usage_.cost.scaled_latency);
    });
    add_counted({"mean_latency", "Mean", Fit::kNumber, "", 0}, [](auto& facts) {
      const std::uint64_t measured = facts.counts.distribution.measured();
      return measured != 0 ? std::round(10 * ratio_of(facts.counts.cost.weight, measured)) / 10
                           : Cell();
    });
    for (const unsigned percent : {50U, 99U}) {
      add_counted(
          {fmt::format("p{}_latency", percent), fmt::format("p{}", percent), Fit::kOptional},
          [percent](const PartFacts& facts) {
            const query::Distribution& latencies = facts.counts.distribution;
            const auto latency = latencies.measured() == 1 ? facts.counts.cost.weight
                                                           : latencies.percentile(percent);
            return latency ? Cell(*latency) : Cell();
          });
    }
  }

  Cell heat_bar(const PartFacts& facts) const {
    const double share = has_wait() || has_latency()
                             ? share_of_amount(facts)
                             : ratio_of(facts.counts.cost.samples, usage_.cost.samples);
    const auto length = static_cast<std::size_t>(std::lround(share * kLongestHeatBar));
    return length == 0 && facts.is_touched() ? "." : std::string(length, '#');
  }

  table::Row boundary_row(std::uint64_t line, bool is_inside_member) const {
    table::Row row{std::vector<Cell>(makers_.size())};
    row.cells[name_column_] =
        fmt::format("-- line {}{} --", line, is_inside_member ? ", begun above" : "");
    row.cells[name_column_ + 2] = std::string("line");
    return row;
  }

  std::vector<table::Row> rows() const {
    std::vector<table::Row> rows;
    std::uint64_t line = 0;
    for (const PartFacts& facts : layout_.parts()) {
      const LayoutPart& part = facts.part;
      if (for_people_ && part.kind <= LayoutPart::Kind::kHole &&
          layout_.line_of(part.offset) > line) {
        line = layout_.line_of(part.offset);
        rows.push_back(boundary_row(line, layout_.line_of(part.offset - 1) == line));
      }
      table::Row& row = rows.emplace_back();
      for (const MakeCell& make : makers_) {
        row.cells.push_back(make(facts));
      }
    }
    return rows;
  }

  const TypeUsage& usage_;
  const TypeUsages& usages_;
  bool for_people_;
  bool is_verbose_;
  LayoutFacts layout_;
  table::Table table_;
  std::vector<MakeCell> makers_;
  std::size_t name_column_ = 0;  // the type and the kind follow it
};

}  // namespace

table::Table layout_table(const TypeUsage& usage, const TypeUsages& usages,
                          const LayoutOptions& options) {
  return LayoutTableMaker(usage, usages, options).make();
}

}  // namespace memprof::views
