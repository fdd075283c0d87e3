#include <paths.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "hooks.h"
#include "launch.h"
#include "next_definition.h"
#include "session.h"

// system and popen start their shell from inside libc, with an environment that the agent cannot
// choose. So the command becomes one that starts the shell again with the agent, and libc still
// does all the rest: signals, cancellation, and the stream that pclose and fclose know.
namespace memprof::agent {
namespace {

constinit Next<int(const char*)> next_system{"system"};
constinit Next<FILE*(const char*, const char*)> next_popen{"popen"};

// Counts, if it has nowhere to write.
struct CommandWriter {
  char* start = nullptr;
  std::size_t length = 0;

  void put(std::string_view text) {
    if (start != nullptr) {
      append_text(start + length, text);
    }
    length += text.size();
  }

  void put_quoted(std::string_view text) {
    put("'");
    for (const char& letter : text) {
      put(letter == '\'' ? "'\\''" : std::string_view(&letter, 1));
    }
    put("'");
  }
};

std::size_t write_command(char* start, const char* command) {
  CommandWriter writer{.start = start};
  writer.put("export ${LD_PRELOAD+");
  writer.put(channel::kSpareVariable);
  writer.put("=} LD_PRELOAD=");
  writer.put_quoted(session().settings.agent_path.data());
  writer.put("\"${LD_PRELOAD+:$LD_PRELOAD}\" ");
  writer.put(channel::kAddressVariable);
  writer.put("=");
  writer.put_quoted(channel_value(true).data());
  writer.put("; exec " _PATH_BSHELL " -c ");
  writer.put_quoted(command);
  writer.put({" sh", sizeof " sh"});
  return writer.length;
}

template <typename Run>
auto run_in_shell(const char* command, Run run) {
  // The kernel's limit on one argument, with room for the environment to grow as well.
  constexpr std::size_t kLongestCommand = 120 * 1024;
  Decision decision = command == nullptr ? Decision{} : decide({.path = _PATH_BSHELL}, environ);
  const std::size_t bytes = decision.takes_agent() ? write_command(nullptr, command) : 0;
  const Scratch rewritten(bytes);
  if (bytes > kLongestCommand || rewritten.data() == nullptr) {
    decision.obstacle = channel::UnsampledReason::kOther;
  }
  if (!decision.takes_agent()) {
    report_obstacle(decision, 0);
    return run(command);
  }
  write_command(rewritten.data(), command);
  return run(rewritten.data());
}

}  // namespace

void find_shell_definitions() {
  next_system.get();
  next_popen.get();
}

MEMPROF_INTERPOSE int system(const char* command) {
  return run_in_shell(command, [](const char* chosen) { return next_system(chosen); });
}

MEMPROF_INTERPOSE FILE* popen(const char* command, const char* mode) {
  return run_in_shell(command, [&](const char* chosen) { return next_popen(chosen, mode); });
}

}  // namespace memprof::agent
