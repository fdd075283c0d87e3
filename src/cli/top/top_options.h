#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis_options.h"
#include "memprof/views/report.h"
#include "record/record_options.h"

namespace memprof::cli {

// What `memprof top` was asked for.
struct TopOptions {
  RecordOptions record;
  AnalysisOptions analysis;
  views::ReportOptions report;
  // A new workload leads once it fills half of the window, and the next refresh shows that.
  std::chrono::milliseconds window{2000};
  std::chrono::milliseconds interval{1000};
  std::optional<std::uint64_t> iterations;
  std::string saved_file;  // empty if none was named
  bool is_stdio = false;

  // They write to this object.
  std::vector<Option> declare();
  // Takes the operands. Throws Error if the options disagree.
  void complete(const std::vector<std::string>& operands);
  // Whether an option was given that only tables obey.
  bool asks_for_tables() const;
};

}  // namespace memprof::cli
