#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/cli/command.h"

// The man page, the shell's completions and docs/commands.md are all made from what the commands
// declare, so none can fall behind the flags.
namespace memprof::cli {

// A command with the options that --help lists. They cannot be applied.
struct CommandEntry {
  CommandHelp help;
  std::vector<Option> options;
};

struct Definition {
  std::string_view term;
  std::string_view meaning;
};

inline constexpr auto kExitStatuses = std::to_array<Definition>({
    {"0", "Success"},
    {"1", "Failure. Standard error has the cause and a remedy"},
    {"2", "Bad usage"},
    {"3", "diff or compare found more growth than --fail-above or --fail-row-above allows"},
    {"Other",
     "record and stat give their command's status as a shell would: 128 plus the number of a "
     "signal that ended it, 126 if it cannot be run, and 127 if it is not found"},
});

inline constexpr auto kEnvironment = std::to_array<Definition>({
    {"COLUMNS", "The width to fit tables to, also in a pipe"},
    {"MEMPROF_SYSROOT",
     "Makes list-events, doctor and record --dry-run describe the machine whose sys and proc "
     "folders are copied there"},
    {"PERF_BUILDID_DIR", "perf's build-id cache, where binaries are looked for too"},
    {"TMPDIR", "Where a compressed or piped recording is unpacked, and where compare records"},
    {"XDG_CACHE_HOME",
     "record keeps copies of your binaries in its folder memprof, so that diff has names after a "
     "rebuild. The default is ~/.cache"},
});

std::string man_page(const std::vector<CommandEntry>& commands);
std::string bash_completion(const std::vector<CommandEntry>& commands);
std::string command_reference(const std::vector<CommandEntry>& commands);

// "memprof diff [options] BEFORE AFTER"
std::string usage_line(const CommandHelp& help);
// "-o, --output FILE"
std::string option_heading(const Option& option);

}  // namespace memprof::cli
