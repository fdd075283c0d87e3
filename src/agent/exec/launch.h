#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <array>
#include <cerrno>

#include "exec/environment.h"
#include "lifecycle.h"
#include "memprof/freestanding/eligibility.h"

// Decides, for each program that this one starts, whether it gets the agent.
namespace memprof::agent {

struct ExecTarget {
  const char* path = nullptr;
  const char* const* arguments = nullptr;  // They matter only if the file is the loader.
  int directory = AT_FDCWD;                // With an empty path, the file itself.
  bool searches_path = false;
  bool may_change_directory = false;  // before the exec, so that a relative path is another file
};

struct LaunchDecision {
  bool is_ours = false;  // If not, the call is passed on untouched.
  bool exists = false;
  freestanding::Obstacle obstacle;
  std::array<char, 48> name{};

  bool takes_agent() const { return exists && !obstacle; }
};

// Safe in a signal handler and in a vfork child.
LaunchDecision decide(const ExecTarget& program, const char* const* environment);

// Whether this process has forked or spawned by any way that the agent can see.
void note_child_through_libc();
bool has_children_through_libc();
bool thread_has_children();

// In the child of a fork, where another thread may have been inside system or popen.
void forget_parents_shells();

// Once a spawn has made process `pid`.
void after_spawn(const LaunchDecision& decision, pid_t pid);

// What has to be done before an exec, and undone if it fails.
class ExecAttempt {
 public:
  explicit ExecAttempt(const LaunchDecision& decision);
  ExecAttempt(const ExecAttempt&) = delete;
  ExecAttempt& operator=(const ExecAttempt&) = delete;
  ~ExecAttempt();

 private:
  bool is_reported_;
};

// `start` gives an error number. If the agent's variables are what makes
// the arguments too long, the program runs without them.
template <typename Start>
int start_as_decided(LaunchDecision& decision, Start start) {
  int error = start();
  if (error == E2BIG && decision.takes_agent()) {
    decision.obstacle = freestanding::UnsampledReason::kOther;
    error = start();
  }
  return error;
}

// `exec` takes the environment, and returns only to fail as execve does.
template <typename Exec>
int replace_process(const ExecTarget& program, char* const* environment, Exec exec) {
  LaunchDecision decision = decide(program, environment);
  if (!decision.is_ours) {
    return exec(environment);
  }
  errno = start_as_decided(decision, [&] {
    const bool is_new_process = is_borrowing_memory();
    const ChildEnvironment chosen(environment, decision.takes_agent(), is_new_process);
    const ExecAttempt attempt(decision);
    exec(chosen.get());
    return errno;
  });
  return -1;
}

// `spawn` takes the environment and where to put the child's pid, and gives what posix_spawn does.
template <typename Spawn>
int spawn_process(const ExecTarget& program, char* const* environment, Spawn spawn) {
  LaunchDecision decision = decide(program, environment);
  pid_t child = 0;
  if (!decision.is_ours) {
    return spawn(environment, child);
  }
  const int error = start_as_decided(decision, [&] {
    return spawn(ChildEnvironment(environment, decision.takes_agent(), true).get(), child);
  });
  if (error == 0) {
    after_spawn(decision, child);
  }
  return error;
}

}  // namespace memprof::agent
