#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "memprof/views/stack_export.h"
#include "memprof/views/view.h"
#include "stacks/stack_pool.h"

namespace memprof::views {

// Samples summed by event table, labels and stack.
struct StackSums {
  SortKeys labels;
  query::KeyLayout layout;  // the labels, and then the stack
  GroupTable rows;          // their weights are scaled latencies
  std::vector<access::EventTraits> tables;
  std::unique_ptr<StackPool> pool;
  timeline::Range times;  // it ends before it starts if there are no samples
  access::SampleCounts counts;
  std::uint64_t filtered = 0;
  std::uint64_t last_time = 0;  // of any sample, filtered or not

  std::uint32_t table_of(std::uint32_t row) const { return query::KeyLayout::table(rows.key(row)); }
  std::uint64_t label_of(std::uint32_t row, std::size_t label) const {
    return layout.value(rows.key(row), label);
  }
  StackId stack_of(std::uint32_t row) const {
    return static_cast<StackId>(label_of(row, labels.size()));
  }
  std::uint64_t value_of(std::uint32_t row, StackWeight weight) const;
};

StackSums sum_stacks(Analysis& analysis, const ReportOptions& options, const SortKeys& labels,
                     const query::EventTables& events);

}  // namespace memprof::views
