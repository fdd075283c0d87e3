#include "commands/report_exports.h"

#include "memprof/base/error.h"
#include "memprof/caveats/caveats.h"
#include "memprof/views/page.h"

namespace memprof::cli {
namespace {

void export_stacks(const ExportRequest& request, OpenRecording& recording, const Context& context) {
  const Output& output = request.shared.output;
  const render::Format& format = output.format();
  views::ReportOptions report = request.report;
  if (report.keys.empty()) {
    report.keys = query::parse_sort_keys(format.stack_keys);
  }
  views::StackOptions options{.weight = request.weight, .with_causes = format.describes_itself};
  if (const auto written = request.shared.recording_modified(); written && written->first > 0) {
    options.recording_end_ns = static_cast<std::uint64_t>(written->first) * 1'000'000'000 +
                               static_cast<std::uint64_t>(written->second);
  }
  const table::StackProfile stacks = views::make_stack_profile(recording.query(), report, options);
  recording.finish();

  std::vector<std::string> sentences = stacks.caveats;
  if (report.verbose) {
    sentences.insert(sentences.begin(), stacks.method.begin(), stacks.method.end());
  }
  if (!format.describes_itself) {
    sentences.push_back(stacks.measures[stacks.chosen_measure].sentence);
  }
  for (const std::string& sentence : sentences) {
    context.note(sentence);
  }
  output.deliver(context, [&](std::ostream& out) { format.write_stacks(out, stacks); });
}

}  // namespace

void check_export(const ExportRequest& request, const Context& context) {
  const Output& output = request.shared.output;
  const render::Format& format = output.format();
  const bool has_stacks = format.write_stacks != nullptr;
  if (request.weight && !has_stacks) {
    throw UsageError("--weight applies only to the formats pprof and folded",
                     "leave it out: tables show every weight");
  }
  if (request.with_arguments && !format.describes_itself) {
    throw UsageError("--with-arguments applies only to the formats html and pprof",
                     "leave it out: 'memprof report --verbose' shows the command");
  }
  if (has_stacks && (request.report.limit || request.report.percent_limit)) {
    throw UsageError("--limit and --percent-limit do not apply to stacks, which must add up",
                     "narrow the export with a filter such as --comms or --time");
  }
  if (format.is_binary && output.is_terminal(context)) {
    throw UsageError(
        fmt::format("{} is a binary format, and the output is a terminal", format.name),
        "write it to a file, as with -o memory.pb.gz");
  }
}

void export_report(const ExportRequest& request, OpenRecording& recording, const Context& context) {
  // Exports get passed around, and arguments may hold secrets. What no view has, none can leak.
  if (!request.with_arguments) {
    recording.profile().forget_arguments();
  }
  const Output& output = request.shared.output;
  if (output.format().write_stacks != nullptr) {
    export_stacks(request, recording, context);
    return;
  }
  table::Page page = views::make_page(recording.query(), request.report);
  page.warnings = caveats::texts_of(recording.finish());
  output.deliver(context, [&](std::ostream& out) { output.format().write_page(out, page); });
}

}  // namespace memprof::cli
