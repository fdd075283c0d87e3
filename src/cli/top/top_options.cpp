#include "top/top_options.h"

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <string_view>

#include "memprof/base/error.h"
#include "memprof/base/invariant.h"
#include "memprof/base/text.h"
#include "memprof/capture/output_file.h"
#include "option_values.h"

namespace memprof::cli {
namespace {

constexpr double kShortestSeconds = 0.1;  // a round of the recorder
// The whole window is in memory, and is read again at each refresh.
constexpr double kLongestWindowSeconds = 600;
constexpr double kLongestIntervalSeconds = 3600;

void borrow_options(const std::vector<Option>& from, std::initializer_list<std::string_view> names,
                    std::vector<Option>& into) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find_if(from, [&](const Option& option) {
      return std::ranges::count(split(option.names, ','), name) != 0;
    });
    invariant(found != from.end());
    into.push_back(*found);
  }
}

}  // namespace

// Both kinds have -t, -C, --pid and --tid. Here they choose what is sampled, which costs less.
std::vector<Option> TopOptions::declare() {
  using Text = const std::string&;
  const std::vector<Option> of_record = record.declare();
  std::vector<Option> all;
  borrow_options(of_record, {"--pid", "--children", "--tid", "--all-cpus", "--cpu"}, all);
  all.insert(
      all.end(),
      {{"-w,--window", "SECONDS", "Show the samples of this long; 2 by default",
        [this](Text text) {
          window = parse_seconds("--window", text, kShortestSeconds, kLongestWindowSeconds);
        }},
       {"-d,--interval", "SECONDS", "Refresh this often; 1 by default",
        [this](Text text) {
          interval = parse_seconds("--interval", text, kShortestSeconds, kLongestIntervalSeconds);
        }},
       sort_option("Group by these keys", report.keys),
       flag_option("--stdio", "Print a table for each interval, as off a terminal", is_stdio),
       {"-n,--iterations", "N", "Print N tables, and stop",
        [this](Text text) { iterations = parse_number("--iterations", text, 1); }},
       analysis.limit_option("Print N rows and sum the rest in one; 0 prints all"),
       analysis.output.format_option(),
       text_option("-o,--output", "FILE",
                   "Save windows as FILE, FILE.1 and so on. With tables, save the last one",
                   saved_file)});
  borrow_options(
      analysis.options({}),
      {"--comms", "--dsos", "--symbols", "--where", "--symfs", "--debuginfod", "--vmlinux"}, all);
  borrow_options(
      of_record,
      {"--type", "--backend", "--event", "--freq", "--count", "--ldlat", "-g", "--call-graph",
       "--all-user", "--all-kernel", "--phys-data", "--data-page-size", "--mmap-pages", "--no-heap",
       "--all-allocations", "--no-inject", "--no-buildid-cache", "--quiet", "--verbose"},
      all);
  all.insert(all.end(), {record.table_folders.option(), analysis.source_dir_option()});
  return all;
}

void TopOptions::complete(const std::vector<std::string>& operands) {
  // As in perf top.
  record.all_cpus = record.all_cpus || (operands.empty() && record.pids.empty() &&
                                        record.tids.empty() && !record.request.cpus);
  record.complete(operands);
  if (saved_file == "-") {
    throw UsageError("top cannot save a window to standard output", "give -o a file");
  }
  if (!saved_file.empty()) {
    capture::check_unused_name(saved_file);
  }
  analysis.check_paths();
  // A window is small, and the other CPUs are the program's.
  analysis.jobs = 1;
  analysis.binaries = std::make_shared<access::BinaryCache>();
  report.limit = analysis.limit;
  report.audience = analysis.output.audience();
}

bool TopOptions::asks_for_tables() const {
  return is_stdio || iterations || analysis.limit ||
         analysis.output.format() != render::Format::kText;
}

}  // namespace memprof::cli
