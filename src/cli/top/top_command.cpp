#include <unistd.h>

#include <csignal>
#include <exception>
#include <functional>
#include <memory>
#include <optional>

#include "commands.h"
#include "memprof/browser/browser.h"
#include "top/held_output.h"
#include "top/interval_tables.h"
#include "top/live_recording.h"
#include "top/window_source.h"

namespace memprof::cli {
namespace {

// Whatever becomes of `show`, the command is seen to its end. It is sent `signal_number` if it
// outlasts that.
int run_live(LiveRecording& recording, int signal_number, const std::function<void()>& show) {
  if (const auto status = recording.start()) {
    return *status;
  }
  std::exception_ptr failure;
  try {
    show();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  return recording.end(signal_number, failure);
}

class TopCommand final : public Command {
 public:
  CommandHelp help() const override {
    return {.name = "top",
            .summary = "Show what waits on memory now, in a process or the whole machine",
            .operands = "[[--] COMMAND...]",
            .runs_program = true,
            .examples =
                "  memprof top                     the whole machine\n"
                "  memprof top -p 4312\n"
                "  memprof top -- ./server         with heap objects named\n"
                "  memprof top -p 4312 -n 10 -s sym --format json"};
  }

  std::vector<Option> options() override { return options_.declare(); }

  int run(const std::vector<std::string>& operands, Context& context) override {
    options_.complete(operands);
    return context.out_is_terminal && !options_.asks_for_tables() ? browse(context)
                                                                  : print_tables(context);
  }

 private:
  int browse(Context& context) const {
    browser::check_terminal();
    std::optional<HeldOutput> output;
    if (!options_.record.command.empty()) {
      output.emplace(context);
    }
    LiveRecording recording(options_, context, output ? output->streams() : host::ChildSetup());
    WindowSource source(recording, options_, context);
    // To quit is to press Ctrl-C, as far as the command can tell.
    const int status = run_live(recording, SIGINT, [&] {
      browser::browse(source, {.filter = options_.analysis.filter,
                               .keys = options_.report.keys,
                               .source_dirs = options_.analysis.source_dirs});
    });
    if (output && recording.has_survivors()) {
      output->keep();
    }
    // While signals are still watched: a terminal that closes may send a second SIGHUP.
    output.reset();
    return status;
  }

  int print_tables(Context& context) const {
    // Standard output is for the tables alone, as with `record -o -`.
    LiveRecording recording(options_, context, {.output = STDERR_FILENO});
    return run_live(recording, SIGTERM,
                    [&] { print_interval_tables(recording, options_, context); });
  }

  TopOptions options_;
};

}  // namespace

std::unique_ptr<Command> top_command() { return std::make_unique<TopCommand>(); }

}  // namespace memprof::cli
