#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis_options.h"
#include "commands.h"
#include "memprof/base/error.h"
#include "memprof/browser/browser.h"
#include "memprof/caveats/caveats.h"
#include "memprof/views/layout.h"
#include "memprof/views/page.h"
#include "memprof/views/report.h"
#include "memprof/views/stacks.h"
#include "open_recording.h"
#include "option_values.h"
#include "recording_source.h"

namespace memprof::cli {
namespace {

class ReportCommand : public Command {
 public:
  CommandHelp help() const override {
    return {.name = "report",
            .summary = "Show which code and data wait on memory in a recording",
            .examples =
                "  memprof report                          how much it waits, and where\n"
                "  memprof report --tui                    explore it with the keyboard\n"
                "  memprof report --sort=mem,sym           each function by cache level\n"
                "  memprof report -s insn --symbols=walk   which loads in walk()\n"
                "  memprof report -s object,field          which data, down to the member\n"
                "  memprof report --layout Particle        hot and cold fields of a struct\n"
                "  memprof report -s dcacheline,tid        which threads touch a line\n"
                "  memprof report --format html -o a.html  a page with pictures, to share"};
  }

  std::vector<Option> options() override {
    shared_.output.offer_exports();
    return shared_.options({
        sort_option("Group by these keys, longest wait first", report_.keys),
        flag_option("--tui", "Browse the recording in the terminal", browses_),
        flag_option("--verbose", "Add the method, thresholds and percentiles", report_.verbose),
        {"--layout", "TYPE", "Show a struct's fields, holes and cache lines with their accesses",
         [this](const std::string& type) { layout_types_.push_back(type); }},
        flag_option("--layouts", "The same for the five hottest structs, or as many as --limit",
                    hottest_layouts_),
        shared_.limit_option("Show N rows and sum the rest in one; 0 shows all"),
        {"--percent-limit", "P", "Sum the rows below P percent in one",
         [this](const std::string& text) {
           report_.percent_limit = parse_percent("--percent-limit", text);
         }},
        flag_option("--hybrid-merge", "Show an event's samples from all kinds of core together",
                    report_.merge_hybrid),
        {"--no-callers", "", "Leave out the callers that 'record -g' gives each row",
         [this](const std::string& /*value*/) { report_.callers = false; }},
        {"--weight",
         "WEIGHT",
         "Of folded, and the first that pprof shows: wait, latency, samples, events or cpu",
         [this](const std::string& name) { weight_ = views::parse_stack_weight(name); },
         {"wait", "latency", "samples", "events", "cpu"}},
        flag_option("--with-arguments",
                    "Put the profiled command's arguments in an HTML or pprof file",
                    with_arguments_),
        flag_option("--no-source", "Leave the hot functions' source text out of an HTML file",
                    without_source_),
        shared_.source_dir_option(),
    });
  }

  int run(const std::vector<std::string>& /*operands*/, Context& context) override {
    shared_.check_paths();
    report_.limit = shared_.limit;
    report_.audience = shared_.output.audience();

    check_export(context);
    check_layout_options();
    if (browses_) {
      browse(context);
      return 0;
    }
    OpenRecording recording(shared_, context);
    if (shared_.output.format().is_export()) {
      export_report(recording, context);
    } else if (shows_layouts()) {
      recording.write(layouts(recording.query()));
    } else {
      recording.write(views::make_report(recording.query(), report_));
    }
    return 0;
  }

 private:
  void browse(const Context& context) const {
    if (shared_.output.format() != render::Format::kText || !shared_.output.file().empty()) {
      throw UsageError("--tui writes nothing, so --format and -o do not apply", "leave it out");
    }
    if (shows_layouts() || report_.verbose || report_.limit || report_.percent_limit) {
      throw UsageError("--tui takes --sort and filters, but no layout, limit or --verbose",
                       "leave that out: the browser has keys to scroll, and to show layouts");
    }
    browser::check_terminal();
    RecordingSource source(shared_, context);
    browser::browse(source,
                    {shared_.filter, report_.keys, report_.merge_hybrid, shared_.source_dirs});
  }

  void export_stacks(OpenRecording& recording, const Context& context) const {
    const Output& output = shared_.output;
    const render::Format& format = output.format();
    views::ReportOptions report = report_;
    if (report.keys.empty()) {
      report.keys = query::parse_sort_keys(format.stack_keys);
    }
    views::StackOptions options{.weight = weight_, .with_causes = format.describes_itself};
    if (const auto written = shared_.recording_modified(); written && written->first > 0) {
      options.recording_end_ns = static_cast<std::uint64_t>(written->first) * 1'000'000'000 +
                                 static_cast<std::uint64_t>(written->second);
    }
    const table::StackProfile stacks =
        views::make_stack_profile(recording.query(), report, options);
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

  void check_export(const Context& context) const {
    const Output& output = shared_.output;
    const render::Format& format = output.format();
    const bool has_stacks = format.write_stacks != nullptr;
    if (weight_ && !has_stacks) {
      throw UsageError("--weight applies only to the formats pprof and folded",
                       "leave it out: tables show every weight");
    }
    if (with_arguments_ && !format.describes_itself) {
      throw UsageError("--with-arguments applies only to the formats html and pprof",
                       "leave it out: 'memprof report --verbose' shows the command");
    }
    if (without_source_ && format.write_page == nullptr) {
      throw UsageError("--no-source applies only to the format html",
                       "leave it out: no other format has source text");
    }
    if (has_stacks && (report_.limit || report_.percent_limit)) {
      throw UsageError("--limit and --percent-limit do not apply to stacks, which must add up",
                       "narrow the export with a filter such as --comms or --time");
    }
    if (format.is_binary && output.is_terminal(context)) {
      throw UsageError(
          fmt::format("{} is a binary format, and the output is a terminal", format.name),
          "write it to a file, as with -o memory.pb.gz");
    }
  }

  void export_report(OpenRecording& recording, const Context& context) const {
    // Exports get passed around, and arguments may hold secrets. What no view has, none can leak.
    if (!with_arguments_) {
      recording.profile().forget_arguments();
    }
    const Output& output = shared_.output;
    if (output.format().write_stacks != nullptr) {
      export_stacks(recording, context);
      return;
    }
    table::Page page =
        views::make_page(recording.query(), report_, {!without_source_, shared_.source_dirs});
    page.warnings = caveats::texts_of(recording.finish());
    output.deliver(context, [&](std::ostream& out) { output.format().write_page(out, page); });
    if (!page.source_files.empty()) {
      context.note(fmt::format("The page has source text from {}. --no-source leaves it out.",
                               fmt::join(page.source_files, ", ")));
    }
  }

  bool shows_layouts() const { return hottest_layouts_ || !layout_types_.empty(); }

  void check_layout_options() const {
    if (shows_layouts() && shared_.output.format().is_export()) {
      throw UsageError("a layout can be written as text, json or csv",
                       "--format html alone includes the layouts of the hottest structs");
    }
    if (shows_layouts() && (!report_.keys.empty() || report_.percent_limit)) {
      throw UsageError("a layout lists every field by offset, with no --sort or --percent-limit",
                       "to rank fields, use --sort=field");
    }
    if (!layout_types_.empty() && (hottest_layouts_ || report_.limit)) {
      throw UsageError("--layout names the structs to show, so --layouts and --limit do not apply",
                       "repeat --layout for each struct, or use --layouts --limit N");
    }
  }

  table::Document layouts(query::Query& query) const {
    views::LayoutOptions options{
        .types = layout_types_, .audience = report_.audience, .verbose = report_.verbose};
    options.most_types = report_.limit.value_or(options.most_types);
    return views::make_layouts(query, options);
  }

  AnalysisOptions shared_;
  views::ReportOptions report_;
  std::vector<std::string> layout_types_;
  bool browses_ = false;
  bool hottest_layouts_ = false;
  bool with_arguments_ = false;
  bool without_source_ = false;
  std::optional<views::StackWeight> weight_;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace memprof::cli
