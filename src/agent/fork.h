#pragma once

namespace memprof::agent {

// Has libc tell the agent of each fork, its own (as in daemon) included.
void watch_forks();

// Around a fork that libc's handlers do not see. All are safe in a signal handler.
void before_fork();
void after_fork_in_parent();
void after_fork_in_child();

// `fork` returns twice, and gives zero in the child.
template <typename Fork>
auto watched_fork(Fork fork) {
  before_fork();
  const auto child = fork();
  if (child == 0) {
    after_fork_in_child();
  } else {
    after_fork_in_parent();
  }
  return child;
}

// libc's own clone.
int clone_unseen(int (*function)(void*), void* stack, int flags, void* argument);

}  // namespace memprof::agent
