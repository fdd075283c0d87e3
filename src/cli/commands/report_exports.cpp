#include "commands/report_exports.h"

#include "memprof/base/error.h"
#include "memprof/render/exports.h"
#include "memprof/views/c2c/document.h"
#include "memprof/views/page.h"
#include "progress_line.h"

namespace memprof::cli {
namespace {

using render::Format;

constexpr std::string_view kPprofLabels = "mem,op,object,comm,pid,tid";
constexpr std::string_view kFoldedFrames = "comm,sym";
constexpr std::uint64_t kLinesOnPage = 10;

bool has_stacks(Format format) { return format == Format::kPprof || format == Format::kFolded; }

table::StackProfile stacks_for(ExportRequest& request, query::Analysis& analysis) {
  const bool is_pprof = request.shared.output.format() == Format::kPprof;
  if (request.report.keys.empty()) {
    request.report.keys = query::parse_sort_keys(is_pprof ? kPprofLabels : kFoldedFrames);
  }
  views::StackOptions stacks{.weight = request.weight, .with_causes = is_pprof};
  if (const auto written = request.shared.recording_modified(); written && written->first > 0) {
    stacks.recording_end_ns = static_cast<std::uint64_t>(written->first) * 1'000'000'000 +
                              static_cast<std::uint64_t>(written->second);
  }
  return views::make_stack_profile(analysis, request.report, stacks);
}

table::Page page_for(const ExportRequest& request, query::Analysis& analysis) {
  query::Query query(analysis, request.report.filter);
  c2c::Contention contention;
  c2c::find_contention(query, {.limits = {kLinesOnPage}},
                       [&](c2c::Contention found) { contention = std::move(found); });
  query.run();
  return views::make_page(
      analysis, request.report,
      c2c::make_document(analysis.profile(), std::move(contention), c2c::Shape::kForPeople));
}

void deliver_stacks(const table::StackProfile& stacks, const ExportRequest& request,
                    const Context& context) {
  std::vector<std::string> sentences = stacks.caveats;
  if (request.report.verbose) {
    sentences.insert(sentences.begin(), stacks.method.begin(), stacks.method.end());
  }
  for (const std::string& sentence : sentences) {
    context.note(sentence);
  }
  const Output& output = request.shared.output;
  const bool is_pprof = output.format() == Format::kPprof;
  if (!is_pprof) {
    context.note(stacks.measures[stacks.chosen_measure].sentence);
  }
  output.deliver(context, [&](std::ostream& out) {
    (is_pprof ? render::write_pprof : render::write_folded)(out, stacks);
  });
}

}  // namespace

void check_export(const ExportRequest& request, const Context& context) {
  const Output& output = request.shared.output;
  if (request.weight && !has_stacks(output.format())) {
    throw UsageError("--weight applies only to the formats pprof and folded",
                     "leave it out: tables show every weight");
  }
  if (request.with_arguments && output.format() != Format::kHtml &&
      output.format() != Format::kPprof) {
    throw UsageError("--with-arguments applies only to the formats html and pprof",
                     "leave it out: 'memprof report --verbose' shows the command");
  }
  if (has_stacks(output.format()) && (request.report.limit || request.report.percent_limit)) {
    throw UsageError("--limit and --percent-limit do not apply to stacks, which must add up",
                     "narrow the export with a filter such as --comms or --time");
  }
  if (output.format() == Format::kPprof && output.is_terminal(context)) {
    throw UsageError("pprof is a binary format, and the output is a terminal",
                     "write it to a file, as with -o memory.pb.gz");
  }
}

void export_report(ExportRequest request, const Context& context) {
  const AnalysisOptions& shared = request.shared;
  ProgressLine progress(context);
  access::Profile profile(shared.input, progress.listener());
  // Exports get passed around, and arguments may hold secrets. What no view has, none can leak.
  if (!request.with_arguments) {
    profile.forget_arguments();
  }
  query::Analysis analysis(profile, shared.symbol_search(context), shared.workers());
  const auto end_analysis = [&] {
    std::vector<std::string> warnings = shared.warnings(analysis);
    progress.end();
    context.warn(warnings);
    return warnings;
  };
  if (has_stacks(shared.output.format())) {
    const table::StackProfile stacks = stacks_for(request, analysis);
    end_analysis();
    deliver_stacks(stacks, request, context);
    return;
  }
  table::Page page = page_for(request, analysis);
  page.warnings = end_analysis();
  shared.output.deliver(context, [&](std::ostream& out) { render::write_html(out, page); });
}

}  // namespace memprof::cli
