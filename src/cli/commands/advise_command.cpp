#include "analysis_options.h"
#include "commands.h"
#include "memprof/views/advise.h"
#include "open_recording.h"

namespace memprof::cli {
namespace {

constexpr std::uint64_t kFindingsInText = 5;

class AdviseCommand final : public Command {
 public:
  CommandHelp help() const override {
    return {.name = "advise",
            .summary = "Say what to change, and how much time it should save",
            .examples =
                "  memprof advise                 the findings, largest gain first\n"
                "  memprof advise --format json   all of them, for a script"};
  }

  std::vector<Option> options() override {
    return shared_.options({shared_.limit_option("Show N findings; 0 shows all")});
  }

  int run(const std::vector<std::string>& /*operands*/, Context& context) override {
    shared_.check_paths();
    OpenRecording recording(shared_, context);
    const table::Audience audience = shared_.output.audience();
    recording.write(views::make_advice(
        recording.query(), audience,
        shared_.limit.value_or(audience == table::Audience::kPeople ? kFindingsInText : 0)));
    return 0;
  }

 private:
  AnalysisOptions shared_;
};

}  // namespace

std::unique_ptr<Command> advise_command() { return std::make_unique<AdviseCommand>(); }

}  // namespace memprof::cli
