#include <fmt/format.h>

#include "commands.h"
#include "diff_options.h"
#include "memprof/base/error.h"
#include "option_values.h"
#include "progress_line.h"

namespace memprof::cli {
namespace {

class DiffCommand : public Command {
 public:
  CommandHelp help() const override {
    return {.name = "diff",
            .summary = "Show what got better or worse between two recordings",
            .operands = "[BEFORE AFTER]",
            .examples =
                "  memprof diff                           perf.data.old against perf.data\n"
                "  memprof diff old.data new.data --sort=object,field\n"
                "  memprof diff main.data branch.data --fail-above 5",
            .reads_files = true};
  }

  std::vector<Option> options() override {
    return options_.options(
        {{"--drift", "PERCENT",
          fmt::format("How far two runs of one program differ on this machine; {:g} by default",
                      100 * diff::kDefaultDrift),
          [this](const std::string& text) {
            options_.view.drift = parse_percent("--drift", text) / 100;
          }}});
  }

  int run(const std::vector<std::string>& operands, Context& context) override {
    if (operands.size() != 2 && !operands.empty()) {
      throw UsageError("diff takes two recordings", "memprof diff BEFORE AFTER");
    }
    const AnalysisOptions before =
        options_.reading(operands.empty() ? "perf.data.old" : operands[0]);
    const AnalysisOptions after = options_.reading(operands.empty() ? "perf.data" : operands[1]);
    if (before.input == "-" && after.input == "-") {
      throw UsageError("only one recording can come from standard input", "save the other first");
    }
    options_.complete();

    ProgressLine progress(context);
    ComparedRecording old_recording(before, context, progress.listener());
    ComparedRecording new_recording(after, context, progress.listener());
    const diff::Comparison comparison =
        diff::compare(old_recording.query, new_recording.query, options_.view);
    progress.end();
    return options_.write(comparison, context);
  }

 private:
  DiffOptions options_;
};

}  // namespace

std::unique_ptr<Command> diff_command() { return std::make_unique<DiffCommand>(); }

}  // namespace memprof::cli
