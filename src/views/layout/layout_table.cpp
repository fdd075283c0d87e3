#include "layout/layout_table.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "layout/layout_advice.h"
#include "layout/type_usage.h"
#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "memprof/types/layout_parts.h"
#include "tables/row_parts.h"
#include "tables/wait_table.h"

namespace memprof::views {
namespace {

struct PartFacts {
  types::LayoutPart part;
  AccessCounts counts;        // of the accesses that start in it
  std::uint64_t reached = 0;  // by accesses that start before it

  bool is_touched() const { return counts.cost.is_seen() || reached != 0; }
};

using types::LayoutPart;

PartFacts facts_of(const LayoutPart& part, const TypeUsage& usage) {
  PartFacts facts{part};
  const std::uint64_t end = part.size != 0 ? part.offset + part.size : types::kEndless;
  for (const TypeUsage::Spot& spot : usage.spots) {
    if (spot.offset >= part.offset && spot.offset < end) {
      facts.counts.add(*spot.counts);
    } else if (spot.offset < part.offset && spot.offset + spot.width > part.offset &&
               part.kind != LayoutPart::Kind::kHole) {
      facts.reached += spot.counts->cost.samples;
    }
  }
  return facts;
}

std::string cost_clause(const Cost& cost, const TypeUsages& usages) {
  const double percent = 100 * ratio_of(cost.amount, usages.all.amount);
  const std::string samples = counted(cost.samples, "sample");
  if (usages.measure == access::Measure::kLatency) {
    return fmt::format("{} ({:.1f}% of all){}", samples,
                       100 * ratio_of(cost.samples, usages.all.samples),
                       cost.amount != 0 ? fmt::format(", {:.1f}% of all latency", percent) : "");
  }
  if (cost.amount == 0) {
    return "No wait, " + samples;
  }
  return fmt::format("{}{} of wait ({:.1f}% of all), {}",
                     usages.measure == access::Measure::kWaitBound ? "At most " : "",
                     table::duration_text(cost.amount), percent, samples);
}

// The accesses to one type, divided among its members and holes. It refers to its arguments.
class LayoutFacts {
 public:
  LayoutFacts(const TypeUsage& usage, const TypeUsages& usages) : usage_(usage), usages_(usages) {
    for (std::size_t offset = 0; offset < usages.line_size; ++offset) {
      if (usage.line_offsets.count() == 1 && usage.line_offsets[offset]) {
        line_offset_ = offset;
      }
    }
    for (const LayoutPart& part : layout_of(*usage.type)) {
      parts_.push_back(facts_of(part, usage));
    }
  }

  const std::vector<PartFacts>& parts() const { return parts_; }
  // How far into a cache line its objects start, if all the sampled ones agree.
  std::optional<std::uint64_t> line_offset() const { return line_offset_; }
  std::uint64_t line_of(std::uint64_t offset) const {
    return (offset + line_offset_.value_or(0)) / usages_.line_size;
  }

  // Its name, size and cost.
  std::string title() const {
    const types::Type& type = *usage_.type;
    return fmt::format(
        "{}: {}, {}. {}.", type.name, counted(type.size, "byte"),
        counted(line_of(std::max<std::uint64_t>(type.size, 1) - 1) + 1, "cache line"),
        cost_clause(usage_.cost, usages_));
  }

  // How many of its bytes are used, and how it is aligned.
  std::string footer() const {
    std::uint64_t touched = 0;
    std::uint64_t untouched = 0;
    std::uint64_t holes = 0;
    for (const PartFacts& facts : parts_) {
      if (facts.part.kind == LayoutPart::Kind::kHole) {
        holes += facts.part.size;
      } else if (facts.part.kind == LayoutPart::Kind::kMember) {
        std::uint64_t& bytes = facts.is_touched() ? touched : untouched;
        bytes += facts.part.size;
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

 private:
  const TypeUsage& usage_;
  const TypeUsages& usages_;
  std::vector<PartFacts> parts_;
  std::optional<std::uint64_t> line_offset_;
};

using table::Cell;
using table::Fit;
using types::LayoutPart;

constexpr double kLongestHeatBar = 8;
constexpr auto kPartKinds =
    std::to_array<std::string_view>({"member", "hole", "element", "choice"});

class LayoutTableMaker {
 public:
  LayoutTableMaker(const TypeUsage& usage, const TypeUsages& usages, const advice::Advice& advice,
                   bool verbose)
      : usage_(usage),
        usages_(usages),
        is_verbose_(verbose),
        layout_(usage, usages),
        use_(*usage.type, advice) {}

  table::Table make() {
    add_name_columns();
    add_place_columns();
    add_wait_columns();
    add_count_columns();
    add_latency_columns();
    add_used_with_column();
    add_counted({"", "Heat"}, [this](const PartFacts& facts) { return heat_bar(facts); });
    add_rows();
    table_.key = "fields";
    table_.title = layout_.title();
    table_.footer = layout_.footer() + use_.sentences();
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

  // An address does not single out one member of a union, and people need no zeros in a hole.
  void add_counted(const table::Column& column, const MakeCell& cell) {
    for (const Audience audience : {Audience::kPrograms, Audience::kPeople}) {
      if (column.audience != Audience::kAll && column.audience != audience) {
        continue;
      }
      add(only_for(audience, column), [audience, cell](const PartFacts& facts) {
        const bool is_unseen_hole =
            facts.part.kind == LayoutPart::Kind::kHole && !facts.counts.cost.is_seen();
        const bool is_blank = facts.part.kind == LayoutPart::Kind::kChoice ||
                              (audience == Audience::kPeople && is_unseen_hole);
        return is_blank ? Cell() : cell(facts);
      });
    }
  }

  // Dividers count on this order.
  void add_name_columns() {
    const table::Column field = table::key_column({"field", "Field", Fit::kSymbol});
    add(only_for(Audience::kPrograms, field), [](const PartFacts& facts) {
      return facts.part.kind == LayoutPart::Kind::kHole ? Cell() : facts.part.name;
    });
    add(only_for(Audience::kPeople, field), [](const PartFacts& facts) {
      const LayoutPart& part = facts.part;
      return fmt::format("{}{}{}", part.kind >= LayoutPart::Kind::kElement ? "  " : "", part.name,
                         part.bits != 0 ? fmt::format(":{}", part.bits) : "");
    });
    add(table::key_column({"field_type", "Type", Fit::kSymbol}),
        [](const PartFacts& facts) { return facts.part.type.empty() ? Cell() : facts.part.type; });
    add(table::key_column({"kind", ""}), [](const PartFacts& facts) {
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
    const auto count = [](const char* key, const char* title, int priority) {
      return table::Column{.key = key, .title = title, .fit = Fit::kOptional, .priority = priority};
    };
    add_counted(count("loads", "Loads", 2), [](auto& facts) { return facts.counts.loads; });
    add_counted(count("stores", "Stores", 2), [](auto& facts) { return facts.counts.stores; });
    const bool any_reached = std::ranges::any_of(layout_.parts(), [](const PartFacts& facts) {
      return facts.reached != 0 && facts.part.kind != LayoutPart::Kind::kChoice;
    });
    add_counted(count("wide", any_reached ? "Wide" : "", 0),
                [](auto& facts) { return facts.reached; });
    add_counted({"samples", ""}, [](auto& facts) { return facts.counts.cost.samples; });
    const bool period_varies = std::ranges::any_of(usage_.spots, [&](const TypeUsage::Spot& spot) {
      return !query::has_one_period(spot.counts->cost, usage_.cost);
    });
    const table::Column share{"", has_wait() ? "" : "Samples%",
                              has_latency() ? Fit::kOptional : Fit::kNumber, "", 1};
    add_counted(sample_share_column(share, period_varies), [this](auto& facts) {
      return table::Share{ratio_of(facts.counts.cost.samples, usage_.cost.samples)};
    });
    add_counted(event_share_column(share, period_varies), [this](auto& facts) {
      return table::Share{ratio_of(facts.counts.cost.occurrences, usage_.cost.occurrences)};
    });
    add_counted({"weight", ""}, [](auto& facts) { return facts.counts.cost.weight; });
  }

  bool has_wait() const { return usages_.measure != access::Measure::kLatency; }
  bool has_latency() const { return usage_.cost.weight != 0; }

  double share_of_amount(const PartFacts& facts) const {
    return ratio_of(facts.counts.cost.amount, usage_.cost.amount);
  }

  void add_wait_columns() {
    const auto of_wait = [&](table::Column column) {
      column.ends_csv = true;
      return only_for(has_wait() ? Audience::kAll : Audience::kPrograms, std::move(column));
    };
    add_counted(of_wait(wait_column(usages_.measure)), [this](const PartFacts& facts) {
      return has_wait() ? Cell(facts.counts.cost.amount) : Cell();
    });
    add_counted(of_wait({"wait_share", "Share", Fit::kOptional, "", 1}), [this](auto& facts) {
      return has_wait() ? table::Share{share_of_amount(facts)} : Cell();
    });
    add_counted(only_for(Audience::kPrograms, of_wait({"cause"})), [](const PartFacts& facts) {
      const access::WaitSum& wait = facts.counts.wait;
      return wait.wait_ns == 0 ? Cell() : std::string(name_of(wait.largest_cause()).key);
    });
    if (has_wait()) {
      const table::Column cause{"cause", knows_a_cause(usages_.wait) ? "Cause" : ""};
      add_counted(only_for(Audience::kPeople, cause), [](const PartFacts& facts) {
        return facts.counts.wait.wait_ns == 0 ? Cell() : cause_text(facts.counts.wait);
      });
    }
  }

  void add_latency_columns() {
    const bool is_read = has_latency() && (is_verbose_ || !has_wait());
    const auto add_latency = [&](table::Column column, const MakeCell& cell) {
      add_counted(only_for(is_read ? Audience::kAll : Audience::kPrograms, std::move(column)),
                  cell);
    };
    add_latency({"latency_share", "Latency%", Fit::kNumber, "", 1}, [this](auto& facts) {
      return share_cell(facts.counts.cost.scaled_latency, usage_.cost.scaled_latency);
    });
    add_latency({"mean_latency", "Mean", Fit::kNumber, "", 0}, [](auto& facts) {
      return mean_cell(facts.counts.distribution, facts.counts.cost.total_latency);
    });
    for (const unsigned percent : {50U, 99U}) {
      add_latency(
          {fmt::format("p{}_latency", percent), fmt::format("p{}", percent), Fit::kOptional},
          [percent](const PartFacts& facts) {
            return percentile_cell(facts.counts.distribution, facts.counts.cost.total_latency,
                                   percent);
          });
    }
  }

  void add_used_with_column() {
    table::Column column{.key = "used_with", .title = "With", .ends_csv = true};
    add_counted(only_for(use_.has_groups() ? Audience::kAll : Audience::kPrograms, column),
                [this](const PartFacts& facts) {
                  const std::string letters = use_.groups_of(facts.part);
                  return letters.empty() ? Cell() : letters;
                });
  }

  // A page fault falls on whichever field start-up writes first, and makes it no hotter.
  static std::uint64_t heat_of(const AccessCounts& counts) {
    return counts.cost.amount -
           counts.wait.causes[static_cast<std::size_t>(access::Cause::kPageFault)];
  }

  Cell heat_bar(const PartFacts& facts) const {
    std::uint64_t all = 0;
    for (const TypeUsage::Spot& spot : usage_.spots) {
      all += heat_of(*spot.counts);
    }
    const double share = has_wait() || has_latency()
                             ? ratio_of(heat_of(facts.counts), all)
                             : ratio_of(facts.counts.cost.occurrences, usage_.cost.occurrences);
    const auto length = static_cast<std::size_t>(std::lround(share * kLongestHeatBar));
    return length == 0 && facts.is_touched() ? "." : std::string(length, '#');
  }

  table::Row divider(std::uint64_t line, bool is_inside_member) const {
    table::Row row{{Cell(),
                    fmt::format("-- line {}{} --", line, is_inside_member ? ", begun above" : ""),
                    Cell(), std::string("line")}};
    row.cells.resize(makers_.size());
    return row;
  }

  void add_rows() {
    std::vector<table::Row> rows;
    std::uint64_t line = 0;
    for (const PartFacts& facts : layout_.parts()) {
      const LayoutPart& part = facts.part;
      if (part.kind <= LayoutPart::Kind::kHole && layout_.line_of(part.offset) > line) {
        line = layout_.line_of(part.offset);
        table_.dividers[rows.size()] = divider(line, layout_.line_of(part.offset - 1) == line);
      }
      table::Row& row = rows.emplace_back();
      for (const MakeCell& make : makers_) {
        row.cells.push_back(make(facts));
      }
    }
    table_.set_rows(std::move(rows));
  }

  const TypeUsage& usage_;
  const TypeUsages& usages_;

  bool is_verbose_;
  LayoutFacts layout_;
  LayoutAdvice use_;
  table::Table table_;
  std::vector<MakeCell> makers_;
};

}  // namespace

table::Table layout_table(const TypeUsage& usage, const TypeUsages& usages,
                          const advice::Advice& advice, bool verbose) {
  return LayoutTableMaker(usage, usages, advice, verbose).make();
}

}  // namespace memprof::views
