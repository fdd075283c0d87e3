#include <cerrno>
#include <ostream>
#include <utility>

#include "analysis_options.h"
#include "commands.h"
#include "memprof/base/error.h"
#include "memprof/query/ranking.h"
#include "memprof/views/listing.h"
#include "progress_line.h"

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
    return shared_.options({shared_.limit_option("Stop after N samples")});
  }

  int run(const std::vector<std::string>& /*operands*/, Context& context) override {
    shared_.check_paths();
    ProgressLine progress(context);
    access::Profile profile(shared_.input, progress.listener());
    query::Analysis analysis(profile, shared_.symbol_search(context), shared_.workers());
    shared_.output.deliver(context, [&](std::ostream& out) {
      bool first = true;
      const auto print = [&](const table::Table& rows) {
        if (shared_.output.file().empty()) {
          progress.end();
        }
        render::write_lines(out, rows, shared_.output.format(), std::exchange(first, false));
        if (!out) {
          throw file_error("write the samples", errno);
        }
      };
      views::list_samples(analysis, shared_.filter, shared_.limit.value_or(query::kAllRows), print);
    });
    const std::vector<std::string> warnings = shared_.warnings(analysis);
    progress.end();
    context.warn(warnings);
    return 0;
  }

 private:
  AnalysisOptions shared_;
};

}  // namespace

std::unique_ptr<Command> script_command() { return std::make_unique<ScriptCommand>(); }

}  // namespace memprof::cli
