#include <ostream>
#include <utility>

#include "analysis_options.h"
#include "commands.h"
#include "memprof/base/error.h"
#include "memprof/query/ranking.h"
#include "memprof/render/lines.h"
#include "memprof/views/script.h"
#include "open_recording.h"

namespace memprof::cli {
namespace {

class ScriptCommand : public Command {
 public:
  CommandHelp help() const override {
    return {.name = "script",
            .summary = "Print one line for each sample of a recording, in time order",
            .examples =
                "  memprof script --limit 20\n"
                "  memprof script -t store --format csv -o stores.csv\n\n"
                "Text has these fields, with tabs between: time, event, weight, ip, comm, pid,\n"
                "tid, cpu, op, mem, sym, dso, daddr, symbol_daddr, dso_daddr, object, and any "
                "callers.\n"
                "JSON and CSV add more, such as wait_ns and cause."};
  }

  std::vector<Option> options() override {
    return shared_.options({shared_.limit_option("Stop after N samples; 0 lists all")});
  }

  int run(const std::vector<std::string>& /*operands*/, Context& context) override {
    shared_.check_paths();
    OpenRecording recording(shared_, context);
    const Output& output = shared_.output;
    output.deliver(context, [&](std::ostream& out) {
      const auto write = [&](const std::string& text) {
        if (!(out << text)) {
          throw file_error("write the samples", errno);
        }
      };
      const auto start = [&](std::vector<table::CodedColumn> columns) {
        if (output.file().empty()) {
          recording.end_progress();
        }
        const render::LineFormatter formatter(output.format(), std::move(columns));
        write(formatter.heading());
        return views::LineOutput{formatter, write};
      };
      views::list_samples(recording.query(), shared_.limit.value_or(query::kAllRows),
                          output.audience(), start);
    });
    recording.finish();
    return 0;
  }

 private:
  AnalysisOptions shared_;
};

}  // namespace

std::unique_ptr<Command> script_command() { return std::make_unique<ScriptCommand>(); }

}  // namespace memprof::cli
