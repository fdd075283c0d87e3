#include "layout_table.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/types/layout_parts.h"
#include "shares.h"

namespace memprof::report {
namespace {

using table::Cell;
using table::Fit;
using types::LayoutPart;

constexpr double kLongestHeatBar = 8;
constexpr auto kPartKinds =
    std::to_array<std::string_view>({"member", "hole", "element", "choice"});

struct PartFacts {
  const LayoutPart& part;
  AccessCounts counts;        // of the accesses that start in it
  std::uint64_t reached = 0;  // by accesses that start before it
};

PartFacts facts_of(const LayoutPart& part, const TypeUsage& usage) {
  PartFacts facts{part};
  const std::uint64_t end = part.size != 0 ? part.offset + part.size : types::kEndless;
  for (const TypeUsage::Spot& spot : usage.spots) {
    if (spot.offset >= part.offset && spot.offset < end) {
      facts.counts.add(*spot.counts);
    } else if (spot.offset < part.offset && spot.offset + spot.width > part.offset &&
               part.kind != LayoutPart::Kind::kHole) {
      facts.reached += spot.counts->totals.samples;
    }
  }
  return facts;
}

class LayoutTableMaker {
 public:
  LayoutTableMaker(const TypeUsage& usage, const TypeUsages& usages, bool for_people)
      : usage_(usage), usages_(usages), for_people_(for_people), parts_(layout_of(*usage.type)) {
    for (std::size_t offset = 0; offset < usages.line_size; ++offset) {
      if (usage.line_offsets.count() == 1 && usage.line_offsets[offset]) {
        line_offset_ = offset;
      }
    }
    for (const LayoutPart& part : parts_) {
      facts_.push_back(facts_of(part, usage));
    }
  }

  table::Table make() {
    if (!for_people_) {
      add_name_columns();
    }
    add_place_columns();
    add_count_columns();
    add_latency_columns();
    if (for_people_) {
      add_counted({"", "Heat"}, [this](const PartFacts& facts) { return heat_bar(facts); });
      add_name_columns();
    }
    table_.set_rows(rows());
    table_.key = "fields";
    table_.title = title();
    table_.footer = footer();
    table_.fields = {{"type", usage_.type->name},
                     {"size", usage_.type->size},
                     {"line_size", usages_.line_size},
                     {"line_offset", line_offset_ ? Cell(*line_offset_) : Cell()},
                     {"samples", usage_.totals.samples},
                     {"weight", usage_.totals.weight}};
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
                             facts.counts.totals.samples == 0);
      return is_blank ? Cell() : cell(facts);
    });
  }

  std::uint64_t line_of(std::uint64_t offset) const {
    return (offset + line_offset_.value_or(0)) / usages_.line_size;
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
    add({"first_line", ""}, [this](const PartFacts& facts) { return line_of(facts.part.offset); });
    add({"last_line", ""}, [this](const PartFacts& facts) {
      return line_of(facts.part.offset + std::max<std::uint64_t>(facts.part.size, 1) - 1);
    });
  }

  void add_count_columns() {
    add_counted({"loads", "Loads", Fit::kNumber}, [](auto& facts) { return facts.counts.loads; });
    add_counted({"stores", "Stores", Fit::kNumber},
                [](auto& facts) { return facts.counts.stores; });
    const bool any_reached = std::ranges::any_of(facts_, [](const PartFacts& facts) {
      return facts.reached != 0 && facts.part.kind != LayoutPart::Kind::kChoice;
    });
    add_counted({"wide", any_reached ? "Wide" : "", Fit::kNumber},
                [](auto& facts) { return facts.reached; });
    add_counted({"samples", ""}, [](auto& facts) { return facts.counts.totals.samples; });
    add_counted({"sample_share", "Samples%", has_latency() ? Fit::kOptional : Fit::kNumber, "", 1},
                [this](auto& facts) {
                  return table::Share{ratio_of(facts.counts.totals.samples, usage_.totals.samples)};
                });
    add_counted({"weight", ""}, [](auto& facts) { return facts.counts.totals.weight; });
  }

  bool has_latency() const { return usage_.totals.weight != 0; }

  void add_latency_columns() {
    if (for_people_ && !has_latency()) {
      return;
    }
    add_counted({"latency_share", "Latency%", Fit::kNumber, "", 1}, [this](auto& facts) {
      return has_latency()
                 ? table::Share{ratio_of(facts.counts.totals.weight, usage_.totals.weight)}
                 : Cell();
    });
    add_counted({"mean_latency", "Mean", Fit::kNumber, "", 0}, [](auto& facts) {
      const std::uint64_t measured = facts.counts.distribution.measured();
      return measured != 0 ? std::round(10 * ratio_of(facts.counts.totals.weight, measured)) / 10
                           : Cell();
    });
    for (const unsigned percent : {50U, 99U}) {
      add_counted(
          {fmt::format("p{}_latency", percent), fmt::format("p{}", percent), Fit::kOptional},
          [percent](const PartFacts& facts) {
            const Distribution& latencies = facts.counts.distribution;
            const auto latency = latencies.measured() == 1 ? facts.counts.totals.weight
                                                           : latencies.percentile(percent);
            return latency ? Cell(*latency) : Cell();
          });
    }
  }

  Cell heat_bar(const PartFacts& facts) const {
    const Totals& totals = facts.counts.totals;
    const double share = larger_share(totals, usage_.totals);
    const auto length = static_cast<std::size_t>(std::lround(share * kLongestHeatBar));
    return length == 0 && totals.samples + facts.reached != 0 ? "." : std::string(length, '#');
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
    for (const PartFacts& facts : facts_) {
      const LayoutPart& part = facts.part;
      if (for_people_ && part.kind <= LayoutPart::Kind::kHole && line_of(part.offset) > line) {
        line = line_of(part.offset);
        rows.push_back(boundary_row(line, line_of(part.offset - 1) == line));
      }
      table::Row& row = rows.emplace_back();
      for (const MakeCell& make : makers_) {
        row.cells.push_back(make(facts));
      }
    }
    return rows;
  }

  std::string title() const {
    const types::Type& type = *usage_.type;
    std::string text =
        fmt::format("{}: {}, {}. {} ({:.1f}% of all)", type.name, counted(type.size, "byte"),
                    counted(line_of(std::max<std::uint64_t>(type.size, 1) - 1) + 1, "cache line"),
                    counted(usage_.totals.samples, "sample"),
                    100 * ratio_of(usage_.totals.samples, usages_.all.samples));
    if (has_latency()) {
      text += fmt::format(", {:.1f}% of all latency",
                          100 * ratio_of(usage_.totals.weight, usages_.all.weight));
    }
    return text + ".";
  }

  std::string footer() const {
    std::uint64_t touched = 0;
    std::uint64_t untouched = 0;
    std::uint64_t holes = 0;
    for (const PartFacts& facts : facts_) {
      if (facts.part.kind == LayoutPart::Kind::kHole) {
        holes += facts.part.size;
      } else if (facts.part.kind == LayoutPart::Kind::kMember) {
        (facts.counts.totals.samples + facts.reached != 0 ? touched : untouched) += facts.part.size;
      }
    }
    const std::string alignment =
        line_offset_.value_or(0) != 0 ? fmt::format(" Its objects start {} into a cache line.",
                                                    counted(*line_offset_, "byte"))
        : usage_.line_offsets.count() > 1
            ? " Its objects start at various places in a cache line; the lines shown are for an "
              "aligned one."
            : "";
    return fmt::format("Bytes: {} in sampled fields, {} in others, {} in holes.{}",
                       with_commas(touched), with_commas(untouched), with_commas(holes), alignment);
  }

  const TypeUsage& usage_;
  const TypeUsages& usages_;
  bool for_people_;
  std::vector<LayoutPart> parts_;
  std::vector<PartFacts> facts_;
  std::optional<std::uint64_t> line_offset_;  // if all the sampled objects have the same
  table::Table table_;
  std::vector<MakeCell> makers_;
  std::size_t name_column_ = 0;  // the type and the kind follow it
};

}  // namespace

table::Table layout_table(const TypeUsage& usage, const TypeUsages& usages, bool for_people) {
  return LayoutTableMaker(usage, usages, for_people).make();
}

}  // namespace memprof::report
