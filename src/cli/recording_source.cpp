#include "recording_source.h"

namespace memprof::cli {

RecordingSource::RecordingSource(const AnalysisOptions& options, const Context& context)
    : title_(options.input == "-" ? "standard input" : options.input),
      line_(context),
      progress_(line_.listener()),
      profile_(options.input,
               [this](std::string_view step, std::uint64_t done, std::uint64_t total) {
                 if (progress_) {
                   progress_(step, done, total);
                 }
               }),
      analysis_(std::make_shared<query::Analysis>(profile_, options.symbol_search(context),
                                                  options.workers())) {
  line_.end();
}

std::shared_ptr<query::Analysis> RecordingSource::open(const Progress& progress) {
  progress_ = progress;
  return analysis_;
}

}  // namespace memprof::cli
