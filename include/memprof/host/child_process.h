#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "memprof/base/descriptor.h"
#include "memprof/host/signal_watch.h"

namespace memprof::host {

inline constexpr int kExitCannotRun = 126;
inline constexpr int kExitNotFound = 127;
inline constexpr int kExitSignalBase = 128;

// The file that running `name` would execute, if there is one.
std::optional<std::string> find_program(const std::string& name);

// How a command starts otherwise than memprof did. A negative number changes nothing.
struct ChildSetup {
  // The descriptors that it gets in place of memprof's own.
  int input = -1;
  int output = -1;
  int error = -1;
  // It gets a session of its own, so it cannot open the terminal, whose signals no longer reach it.
  // Signals are then passed on to its whole process group, as the terminal would send them.
  bool leaves_terminal = false;
  // It is moved to this CPU just before its exec, but is free to leave it.
  int first_cpu = -1;
};

// A command that has its pid but waits before its exec, so that events can be opened on it first:
//
//   SignalWatch signals;
//   ChildProcess child(command, signals);
//   ... open events on child.pid(), with enable_on_exec ...
//   child.release();
//   return child.wait();
//
// It starts with the signals, descriptors and environment that memprof was given, and with the
// limits that memprof has now. One that is never released ends without running, even if memprof
// is killed; one that was released is never ended on memprof's account.
class ChildProcess {
 public:
  using Variables = std::map<std::string, std::string>;

  // `command` is not empty, and is looked up on PATH. `signals` must outlive this object.
  // `variables` are set in its environment.
  ChildProcess(const std::vector<std::string>& command, SignalWatch& signals, ChildSetup setup = {},
               const Variables& variables = {});
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t pid() const { return pid_; }

  // Returns once the exec has happened. If it fails, throws Error with a shell's status.
  void release();

  // Statuses are as a shell reports them. This one is empty while the command runs.
  std::optional<int> status();
  // Both waits pass on each stop signal that arrives meanwhile.
  std::optional<int> wait_for(std::chrono::milliseconds limit);
  int wait();
  // Once it has ended: its own, and that of the descendants that were waited for.
  std::chrono::microseconds cpu_time() const { return cpu_time_; }
  // The part of that in the kernel.
  std::chrono::microseconds system_time() const { return system_time_; }
  // Once it has ended: whether SIGINT killed it, or came too late for it to handle.
  // Either would have ended a shell's loop around the command alone.
  bool was_interrupted();

  // Sees that the command gets a signal that was sent to memprof, once.
  void pass_on(const StopSignal& signal);

 private:
  std::string program_;
  SignalWatch& signals_;
  bool has_own_session_;
  int first_cpu_;
  pid_t pid_ = -1;
  Descriptor gate_;  // open while the child is held
  std::optional<int> status_;
  bool died_of_interrupt_ = false;
  bool handles_interrupts_ = false;  // at any look, since Python drops its handler as it exits
  unsigned interrupts_handled_ = 0;
  std::chrono::microseconds cpu_time_{0};
  std::chrono::microseconds system_time_{0};
};

// A CPU that this thread may use and is not on, or -1.
int another_cpu();

// Raises this process's soft limit on open descriptors to its hard limit, and gives the result.
// Start any ChildProcess first: a program that uses select() relies on the lower limit.
std::uint64_t raise_descriptor_limit();

}  // namespace memprof::host
