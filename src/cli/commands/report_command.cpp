#include "analysis_options.h"
#include "commands.h"
#include "commands/report_exports.h"
#include "memprof/base/error.h"
#include "memprof/views/layout.h"
#include "memprof/views/report.h"
#include "open_recording.h"
#include "option_values.h"

namespace memprof::cli {
namespace {

class ReportCommand : public Command {
 public:
  CommandHelp help() const override {
    return {.name = "report",
            .summary = "Show which code and data wait on memory in a recording",
            .examples =
                "  memprof report                          how much it waits, and where\n"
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
         "Of folded, and the first that pprof shows: wait, latency, samples or cpu",
         [this](const std::string& name) { weight_ = views::parse_stack_weight(name); },
         {"wait", "latency", "samples", "cpu"}},
        flag_option("--with-arguments",
                    "Put the profiled command's arguments in an HTML or pprof file",
                    with_arguments_),
    });
  }

  int run(const std::vector<std::string>& /*operands*/, Context& context) override {
    shared_.check_paths();
    report_.limit = shared_.limit;
    report_.audience = shared_.output.audience();
    const ExportRequest request{shared_, report_, weight_, with_arguments_};
    check_export(request, context);
    check_layout_options();
    OpenRecording recording(shared_, context);
    if (shared_.output.format().is_export()) {
      export_report(request, recording, context);
    } else if (shows_layouts()) {
      recording.write(layouts(recording.query()));
    } else {
      recording.write(views::make_report(recording.query(), report_));
    }
    return 0;
  }

 private:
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
  bool hottest_layouts_ = false;
  bool with_arguments_ = false;
  std::optional<views::StackWeight> weight_;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace memprof::cli
