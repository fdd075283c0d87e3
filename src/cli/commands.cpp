#include "commands.h"

namespace memprof::cli {

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(record_command());
  commands.push_back(report_command());
  commands.push_back(annotate_command());
  commands.push_back(advise_command());
  commands.push_back(c2c_command());
  commands.push_back(diff_command());
  commands.push_back(compare_command());
  commands.push_back(top_command());
  commands.push_back(script_command());
  commands.push_back(doctor_command());
  commands.push_back(list_events_command());
  commands.push_back(stat_command());
  return commands;
}

std::string memprof_version() { return MEMPROF_VERSION; }

}  // namespace memprof::cli
