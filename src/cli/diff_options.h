#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis_options.h"
#include "memprof/views/diff/diff.h"

namespace memprof::cli {

// What `diff` and `compare` both take. The options write to this object.
struct DiffOptions {
  AnalysisOptions analysis;
  diff::Options view{.keys = query::parse_sort_keys("sym")};
  std::optional<double> least_percent;

  // `own` are the command's, which --help lists after the gates.
  std::vector<Option> options(std::vector<Option> own);
  // Call it once the options are parsed.
  void complete();
  // Throws as AnalysisOptions::check_paths() does.
  AnalysisOptions reading(const std::string& recording) const;
  // Gives the exit status.
  int write(const diff::Comparison& comparison, const Context& context) const;
};

// One of the two recordings of a comparison.
struct ComparedRecording {
  // Throws Error.
  ComparedRecording(const AnalysisOptions& options, const Context& context, Progress progress = {});

  access::Profile profile;
  query::Analysis analysis;
  query::Query query;
};

}  // namespace memprof::cli
