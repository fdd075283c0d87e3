#include <memory>

#include "commands.h"
#include "memprof/backend/choice.h"
#include "memprof/backend/documents.h"
#include "memprof/base/error.h"
#include "record_options.h"
#include "record_session.h"

namespace memprof::cli {
namespace {

class RecordCommand final : public Command {
 public:
  CommandHelp help() const override {
    return {.name = "record",
            .summary = "Sample memory accesses into a perf.data file",
            .operands = "[--] COMMAND...",
            .runs_program = true,
            .examples =
                "  memprof record -- ./program arguments\n"
                "  memprof record -t load -g -o loads.data -- ./program\n"
                "  memprof record -p 4312 -- sleep 10    (COMMAND only sets the duration)"};
  }

  std::vector<Option> options() override { return options_.declare(); }

  int run(const std::vector<std::string>& operands, Context& context) override {
    options_.complete(operands);
    if (options_.dry_run) {
      print_plan(context);
      return 0;
    }
    return run_recording(options_, context);
  }

 private:
  void print_plan(const Context& context) const {
    backend::Machine machine = backend::read_machine(context.described_machine());
    machine.agent = backend::find_agent(context.described_machine(), context.agent_path);
    options_.table_folders.add_to(machine.pmus, context);
    const backend::Choice choice = backend::choose_backend(machine, options_.request_for(machine));
    for (const auto* lines : {&choice.announcement, &choice.plan.notes}) {
      for (const std::string& line : *lines) {
        context.note(line);
      }
    }
    options_.plan_output.write(backend::plan_document(choice.plan), context);
  }

  RecordOptions options_;
};

}  // namespace

std::unique_ptr<Command> record_command() { return std::make_unique<RecordCommand>(); }

}  // namespace memprof::cli
