#pragma once

#include "analysis_options.h"
#include "memprof/query/query.h"
#include "progress_line.h"

namespace memprof::cli {

// The recording that a command's options name, from opening it to writing what a view made of it.
class OpenRecording {
 public:
  // Throws Error.
  OpenRecording(const AnalysisOptions& options, const Context& context);

  access::Profile& profile() { return profile_; }
  query::Query& query() { return query_; }
  void end_progress() { progress_.end(); }

  // Warns of damage, of missing names and of values in the filter that no sample has, and gives
  // those warnings. Call it after the last pass.
  table::Caveats finish();
  // finish(), and then the document.
  void write(table::Document document);

 private:
  const AnalysisOptions& options_;
  const Context& context_;
  ProgressLine progress_;
  access::Profile profile_;
  query::Analysis analysis_;
  query::Query query_;
};

}  // namespace memprof::cli
