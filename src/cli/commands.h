#pragma once

#include <memory>
#include <string>
#include <vector>

#include "memprof/cli/command.h"

namespace memprof::cli {

// Each is defined in the file of its name.
std::unique_ptr<Command> record_command();
std::unique_ptr<Command> c2c_record_command();  // beside record_command
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> annotate_command();
std::unique_ptr<Command> advise_command();
std::unique_ptr<Command> top_command();
std::unique_ptr<Command> script_command();
std::unique_ptr<Command> c2c_command();
std::unique_ptr<Command> diff_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> list_events_command();
std::unique_ptr<Command> stat_command();

// In the order that `memprof --help` lists them.
std::vector<std::unique_ptr<Command>> all_commands();

// "0.1.0"
std::string memprof_version();

}  // namespace memprof::cli
