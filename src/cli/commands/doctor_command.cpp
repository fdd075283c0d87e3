#include <vector>

#include "commands.h"
#include "machine_options.h"
#include "memprof/backend/choice.h"
#include "memprof/backend/documents.h"
#include "memprof/backend/machine.h"
#include "output.h"

namespace memprof::cli {
namespace {

class DoctorCommand final : public Command {
 public:
  CommandHelp help() const override {
    return {
        .name = "doctor",
        .summary = "Say which backend record would use, and what keeps it from a better one",
        .examples =
            "  memprof doctor\n"
            "  MEMPROF_SYSROOT=copied memprof doctor   the machine whose sys and proc are there"};
  }

  std::vector<Option> options() override {
    return {output_.format_option(), output_.file_option()};
  }

  int run(const std::vector<std::string>&, Context& context) override {
    // The running kernel can answer only for its own machine.
    host::PerfSyscalls* kernel = context.sysroot ? nullptr : &context.kernel;
    const backend::Machine machine = machine_to_describe(context);
    const std::vector<backend::Availability> availabilities =
        backend::check_backends(machine, kernel);
    output_.write(backend::diagnosis_document(machine, availabilities), context);
    return 0;
  }

 private:
  Output output_;
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace memprof::cli
