#pragma once

#include <optional>

#include "analysis_options.h"
#include "memprof/views/stack_export.h"

// `report` in the formats html, pprof and folded.
namespace memprof::cli {

struct ExportRequest {
  const AnalysisOptions& shared;
  views::ReportOptions report;
  std::optional<views::StackWeight> weight;
  bool with_arguments = false;
};

// Throws UsageError for options that the format has no use for, before anything is read.
void check_export(const ExportRequest& request, const Context& context);
// Throws Error.
void export_report(ExportRequest request, const Context& context);

}  // namespace memprof::cli
