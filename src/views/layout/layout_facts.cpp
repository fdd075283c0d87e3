#include "layout/layout_facts.h"

#include <algorithm>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"

namespace memprof::views {
namespace {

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

std::string cost_clause(const query::Cost& cost, const TypeUsages& usages) {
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

}  // namespace

LayoutFacts::LayoutFacts(const TypeUsage& usage, const TypeUsages& usages)
    : usage_(usage), usages_(usages) {
  for (std::size_t offset = 0; offset < usages.line_size; ++offset) {
    if (usage.line_offsets.count() == 1 && usage.line_offsets[offset]) {
      line_offset_ = offset;
    }
  }
  for (const LayoutPart& part : layout_of(*usage.type)) {
    parts_.push_back(facts_of(part, usage));
  }
}

std::string LayoutFacts::title() const {
  const types::Type& type = *usage_.type;
  return fmt::format("{}: {}, {}. {}.", type.name, counted(type.size, "byte"),
                     counted(line_of(std::max<std::uint64_t>(type.size, 1) - 1) + 1, "cache line"),
                     cost_clause(usage_.cost, usages_));
}

std::string LayoutFacts::footer() const {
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
      line_offset_.value_or(0) != 0
          ? fmt::format(" Its objects start {} into a cache line.", counted(*line_offset_, "byte"))
      : usage_.line_offsets.count() > 1
          ? " Its objects start at various places in a cache line; the lines shown are for an "
            "aligned one."
          : "";
  return fmt::format("Bytes: {} in sampled fields, {} in others, {} in holes.{}",
                     with_commas(touched), with_commas(untouched), with_commas(holes), alignment);
}

}  // namespace memprof::views
