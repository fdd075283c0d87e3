#pragma once

#include <optional>

#include "memprof/views/stacks.h"
#include "open_recording.h"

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
void export_report(const ExportRequest& request, OpenRecording& recording, const Context& context);

}  // namespace memprof::cli
