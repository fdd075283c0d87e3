#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "layout/type_usage.h"
#include "memprof/types/layout_parts.h"

namespace memprof::views {

struct PartFacts {
  types::LayoutPart part;
  AccessCounts counts;        // of the accesses that start in it
  std::uint64_t reached = 0;  // by accesses that start before it

  bool is_touched() const { return counts.cost.is_seen() || reached != 0; }
};

// The accesses to one type, divided among its members and holes. It refers to its arguments.
class LayoutFacts {
 public:
  LayoutFacts(const TypeUsage& usage, const TypeUsages& usages);

  const std::vector<PartFacts>& parts() const { return parts_; }
  // How far into a cache line its objects start, if all the sampled ones agree.
  std::optional<std::uint64_t> line_offset() const { return line_offset_; }
  std::uint64_t line_of(std::uint64_t offset) const {
    return (offset + line_offset_.value_or(0)) / usages_.line_size;
  }

  // Its name, size and cost.
  std::string title() const;
  // How many of its bytes are used, and how it is aligned.
  std::string footer() const;

 private:
  const TypeUsage& usage_;
  const TypeUsages& usages_;
  std::vector<PartFacts> parts_;
  std::optional<std::uint64_t> line_offset_;
};

}  // namespace memprof::views
