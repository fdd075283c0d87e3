#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <array>
#include <cerrno>
#include <string_view>

#include "environment.h"
#include "memprof/channel/eligibility.h"

// Decides, for each program that this one starts, whether it gets the agent.
namespace memprof::agent {

struct Program {
  const char* path = nullptr;
  int directory = AT_FDCWD;  // With an empty path, the file itself.
  bool searches_path = false;
  bool may_change_directory = false;  // before the exec, so that a relative path is another file
};

struct Decision {
  bool is_ours = false;  // If not, the call is passed on untouched.
  bool exists = false;
  channel::Obstacle obstacle;
  std::array<char, 64> name{};

  bool takes_agent() const { return exists && !obstacle; }
};

// Safe in a signal handler and in a vfork child.
Decision decide(const Program& program, const char* const* environment);

// Whether this process has forked or spawned by any way that the agent can see.
void note_child_through_libc();
bool has_children_through_libc();

// Tells the recorder if the program goes without the agent.
void report_obstacle(const Decision& decision, pid_t pid);

// What has to be done before an exec, and undone if it fails.
class ExecAttempt {
 public:
  explicit ExecAttempt(const Decision& decision);
  ExecAttempt(const ExecAttempt&) = delete;
  ExecAttempt& operator=(const ExecAttempt&) = delete;
  ~ExecAttempt();

  bool is_new_process() const { return is_new_process_; }

 private:
  bool is_reported_;
  bool is_new_process_;
};

// `start` takes an environment and gives an error number. If the agent's variables are what makes
// the arguments too long, the program runs without them.
template <typename Start>
int start_as_decided(Decision decision, char* const* environment, Start start) {
  int error = start(decision, environment);
  if (error == E2BIG && decision.takes_agent()) {
    decision.obstacle = channel::UnsampledReason::kOther;
    error = start(decision, environment);
  }
  return error;
}

// `exec` takes the environment, and returns only to fail as execve does.
template <typename Exec>
int replace_process(const Program& program, char* const* environment, Exec exec) {
  const Decision first = decide(program, environment);
  if (!first.is_ours) {
    return exec(environment);
  }
  errno = start_as_decided(first, environment, [&](const Decision& decision, char* const* given) {
    const ExecAttempt attempt(decision);
    const ChannelValue channel = channel_value(attempt.is_new_process());
    exec(ChildEnvironment(given, decision.takes_agent() ? &channel : nullptr).get());
    return errno;
  });
  return -1;
}

// `spawn` takes where to put the pid and the environment, and gives what posix_spawn does.
template <typename Spawn>
int spawn_process(const Program& program, pid_t* pid, char* const* environment, Spawn spawn) {
  const Decision first = decide(program, environment);
  if (!first.is_ours) {
    return spawn(pid, environment);
  }
  pid_t unwanted = 0;
  pid_t* const child = pid != nullptr ? pid : &unwanted;
  const ChannelValue channel = channel_value(true);
  return start_as_decided(first, environment, [&](const Decision& decision, char* const* given) {
    const int error =
        spawn(child, ChildEnvironment(given, decision.takes_agent() ? &channel : nullptr).get());
    if (error == 0) {
      report_obstacle(decision, *child);
    }
    return error;
  });
}

}  // namespace memprof::agent
