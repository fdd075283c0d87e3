#include "diff_options.h"

#include <algorithm>
#include <iterator>
#include <ostream>
#include <utility>

#include "memprof/query/ranking.h"
#include "option_values.h"

namespace memprof::cli {
namespace {

constexpr int kExitGrew = 3;
constexpr std::uint64_t kChangesInText = 15;

Option gate_option(const std::string& name, std::string help, std::optional<double>& limit) {
  constexpr double kLargestPercent = 1e6;
  return {name, "PERCENT", std::move(help), [name, &limit](const std::string& text) {
            limit = parse_percent(name, text, kLargestPercent) / 100;
          }};
}

}  // namespace

std::vector<Option> DiffOptions::options(std::vector<Option> own) {
  std::vector<Option> all{
      gate_option("--fail-above", "Exit with status 3 if the total grew by more than this",
                  view.fail_above),
      gate_option(
          "--fail-row-above",
          "Exit with status 3 if any row grew, beyond its noise, by this share of the total",
          view.fail_row_above)};
  std::ranges::move(own, std::back_inserter(all));
  all.insert(all.end(),
             {sort_option("Match rows by these keys, not by sym", view.keys),
              analysis.limit_option("Show N rows and sum the rest in one; 0 shows all"),
              {"--percent-limit", "P", "Sum the rows below P percent of the earlier total in one",
               [this](const std::string& text) {
                 least_percent = parse_percent("--percent-limit", text);
               }}});
  return analysis.options(std::move(all), Recordings::kTwo);
}

void DiffOptions::complete() {
  view.for_people = analysis.output.audience() == table::Audience::kPeople;
  const bool is_short = view.for_people && !least_percent;
  view.most_rows = analysis.limit.value_or(is_short ? kChangesInText : query::kAllRows);
  view.least_share = least_percent.value_or(0) / 100;
}

AnalysisOptions DiffOptions::reading(const std::string& recording) const {
  AnalysisOptions options = analysis;
  options.input = recording;
  // The program has nearly always been rebuilt since the first recording.
  options.search_paths.use_kept_binaries = true;
  options.check_paths();
  return options;
}

int DiffOptions::write(const diff::Comparison& comparison, const Context& context) const {
  context.warn(comparison.warnings);
  analysis.output.write(comparison.document, context);
  context.out.flush();
  for (const std::string& failure : comparison.failures) {
    context.note(failure);
  }
  return comparison.failures.empty() ? 0 : kExitGrew;
}

ComparedRecording::ComparedRecording(const AnalysisOptions& options, const Context& context,
                                     Progress progress)
    : profile(options.input, std::move(progress)),
      analysis(profile, options.symbol_search(context), options.workers()),
      query(analysis, options.filter) {}

}  // namespace memprof::cli
