#include <algorithm>
#include <iterator>
#include <memory>
#include <ostream>

#include "arguments.h"
#include "commands.h"
#include "memprof/backend/choice.h"
#include "memprof/backend/documents.h"
#include "record_options.h"
#include "record_to_file.h"

namespace memprof::cli {
namespace {

class RecordCommand : public Command {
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
    return run_recording(options_, context).status;
  }

 protected:
  RecordOptions& record_options() { return options_; }

 private:
  void print_plan(const Context& context) const {
    backend::Machine machine = backend::read_machine(context.described_machine());
    machine.agent = backend::find_agent(context.described_machine(), context.agent_path);
    options_.table_folders.add_to(machine.pmus, context);
    const backend::Choice choice = backend::choose_backend(machine, options_.request_for(machine));
    for (const auto* lines : {&choice.announcement, &choice.plan.notes}) {
      for (const std::string& line : *lines) {
        if (!options_.quiet) {
          context.note(line);
        }
      }
    }
    options_.plan_output.write(backend::plan_document(choice.plan), context);
  }

  RecordOptions options_;
};

// `record`, with the spellings of `perf c2c record` too.
class C2cRecordCommand final : public RecordCommand {
 public:
  CommandHelp help() const override {
    CommandHelp help = RecordCommand::help();
    help.name = "c2c record";
    help.summary = "The same as 'memprof record', whose defaults are all that c2c needs";
    help.examples =
        "  memprof c2c record -- ./program arguments\n  memprof c2c record -a -- sleep 5";
    return help;
  }

  std::vector<Option> options() override {
    std::vector<Option> all = RecordCommand::options();
    std::ranges::move(record_options().declare_c2c_spellings(), std::back_inserter(all));
    return all;
  }

  int run(const std::vector<std::string>& operands, Context& context) override {
    // perf takes the options of its `record` after "--".
    if (operands.empty() || !operands.front().starts_with('-')) {
      return RecordCommand::run(operands, context);
    }
    const ParsedArguments rest = parse_arguments(*this, operands);
    if (rest.help) {
      context.out << *rest.help;
      return 0;
    }
    return RecordCommand::run(rest.operands, context);
  }
};

}  // namespace

std::unique_ptr<Command> record_command() { return std::make_unique<RecordCommand>(); }

std::unique_ptr<Command> c2c_record_command() { return std::make_unique<C2cRecordCommand>(); }

}  // namespace memprof::cli
