#include "analysis_options.h"
#include "commands.h"
#include "memprof/base/error.h"
#include "memprof/views/annotate.h"
#include "open_recording.h"
#include "option_values.h"

namespace memprof::cli {
namespace {

class AnnotateCommand final : public Command {
 public:
  CommandHelp help() const override {
    return {.name = "annotate",
            .summary = "Show a function's source with the wait and the data of each line",
            .operands = "[FUNCTION...]",
            .examples =
                "  memprof annotate                       the functions that wait longest\n"
                "  memprof annotate --instructions walk   walk(), down to the load"};
  }

  std::vector<Option> options() override {
    using Text = const std::string&;
    return shared_.options({
        {"--instructions", "", "Add each line's instructions",
         [this](Text /*value*/) { annotate_.listing = views::Listing::kBoth; }},
        {"--no-source", "", "Show only instructions, in order",
         [this](Text /*value*/) { annotate_.listing = views::Listing::kInstructions; }},
        shared_.source_dir_option(),
        shared_.limit_option("Show N functions; 0 shows all"),
        {"--percent-limit", "P", "Fold the lines below P percent of a function; 0 folds none",
         [this](Text text) { least_percent_ = parse_percent("--percent-limit", text); }},
        // perf's habits.
        {"--tui", "", "",
         [](Text /*value*/) {
           throw UsageError("annotate prints plain text",
                            "browse with 'memprof report --tui', and press a");
         }},
        {"-s,--symbol", "NAME", "", [this](Text name) { annotate_.functions.push_back(name); }},
    });
  }

  int run(const std::vector<std::string>& operands, Context& context) override {
    shared_.check_paths();
    const render::Format& format = shared_.output.format();
    const auto form = format == render::Format::kText   ? views::AnnotationForm::kForPeople
                      : format == render::Format::kJson ? views::AnnotationForm::kNested
                                                        : views::AnnotationForm::kFlat;
    annotate_.functions.insert(annotate_.functions.end(), operands.begin(), operands.end());
    annotate_.most_functions = shared_.limit.value_or(annotate_.most_functions);
    annotate_.least_percent = least_percent_.value_or(
        form == views::AnnotationForm::kForPeople ? annotate_.least_percent : 0);
    annotate_.folds = least_percent_ != 0;
    annotate_.source_dirs = shared_.source_dirs;
    OpenRecording recording(shared_, context);
    recording.write(views::make_annotation(recording.query(), annotate_, form));
    return 0;
  }

 private:
  AnalysisOptions shared_;
  views::AnnotateOptions annotate_;
  std::optional<double> least_percent_;
};

}  // namespace

std::unique_ptr<Command> annotate_command() { return std::make_unique<AnnotateCommand>(); }

}  // namespace memprof::cli
