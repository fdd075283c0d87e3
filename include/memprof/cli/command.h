#pragma once

#include <cstddef>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/host/host_paths.h"
#include "memprof/host/perf_syscalls.h"

namespace memprof::cli {

// Everything that a command knows of the world, so that tests can run it in process.
struct Context {
  host::PerfSyscalls& kernel;
  std::ostream& out;
  std::ostream& err;
  host::HostPaths machine;  // the machine that `kernel` belongs to
  // MEMPROF_SYSROOT: another machine to describe, for the commands that open nothing.
  std::optional<host::HostPaths> sysroot;
  std::optional<std::size_t> terminal_width;  // of `out`
  bool out_is_terminal = false;
  bool err_is_terminal = false;
  std::vector<std::string> command_line;
  std::string agent_path;  // where the library to preload should be; empty to preload none
  // A command sets this to have the process die of SIGINT once all is written. A shell gives that
  // as 130, but leaves its loop or script only for such a death, and not for an exit with 130.
  bool was_interrupted = false;

  const host::HostPaths& described_machine() const { return sysroot ? *sysroot : machine; }

  // One line on standard error, made printable.
  void note(std::string_view text) const;
  void warn(std::string_view text) const;
  void warn(const std::vector<std::string>& texts) const;
};

// Commands declare options as data, which keeps the parser's heavy header in one file.
struct Option {
  std::string names;        // "-o,--output"
  std::string placeholder;  // "FILE"; empty for a flag
  std::string help;         // empty to leave it out of --help
  // Called for each use, in command-line order. Throws UsageError for a bad value.
  std::function<void(const std::string&)> apply;
  // What the shell offers as the value. With none, a FILE or DIR is completed as a path.
  std::vector<std::string> choices;
};

struct CommandHelp {
  std::string name;
  std::string summary;
  std::string operands;  // as the usage line shows them; empty if there are none
  // The first operand ends the options: it and all that follows belong to another program.
  bool runs_program = false;
  std::string examples;
  // What the shell offers as an operand, other than a program.
  bool reads_files = false;
  std::vector<std::string> operand_choices;
};

class Command {
 public:
  virtual ~Command() = default;

  virtual CommandHelp help() const = 0;
  // What runs in its place if its first argument is `name`, or null.
  virtual std::unique_ptr<Command> subcommand(std::string_view /*name*/) const { return nullptr; }
  // The options write to this object.
  virtual std::vector<Option> options() = 0;
  // Gives the exit status, or throws Error.
  virtual int run(const std::vector<std::string>& operands, Context& context) = 0;
};

// The whole program. `arguments` does not include its own name.
int run_memprof(const std::vector<std::string>& arguments, Context& context);

}  // namespace memprof::cli
