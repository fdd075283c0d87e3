#pragma once

#include "analysis_options.h"
#include "memprof/browser/source.h"
#include "progress_line.h"

namespace memprof::cli {

// The recording that a command's options name, for the browser.
class RecordingSource final : public browser::Source {
 public:
  // It opens the file at once, so that an Error is told in the usual way.
  RecordingSource(const AnalysisOptions& options, const Context& context);

  State state() const override { return {.title = title_}; }
  std::shared_ptr<query::Analysis> open(const Progress& progress) override;

 private:
  std::string title_;
  ProgressLine line_;
  Progress progress_;  // the line's, and then the browser's
  access::Profile profile_;
  std::shared_ptr<query::Analysis> analysis_;
};

}  // namespace memprof::cli
