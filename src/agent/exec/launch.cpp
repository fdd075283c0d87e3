#include "exec/launch.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <climits>
#include <cstring>

#include "lifecycle.h"
#include "limits/memory_limits.h"
#include "limits/seccomp.h"
#include "loader/loaded_objects.h"
#include "memprof/channel/attach.h"
#include "probing/probing.h"
#include "runtime/own_stack.h"
#include "runtime/system_call.h"
#include "session.h"

namespace memprof::agent {
namespace {

using channel::UnsampledReason;
using freestanding::Obstacle;

constinit std::atomic<bool> has_seen_child = false;
constinit thread_local bool has_made_child = false;

// faccessat judges as the new program will be judged: without the capabilities that exec drops.
bool can_load_agent() {
  const char* const path = agent_path();
  if (freestanding::identify_file(path) != session().agent_file ||
      system_call(SYS_faccessat, AT_FDCWD, path, R_OK) != 0) {
    return false;
  }
  const long fd = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  return !failed(fd) && system_call(SYS_close, fd) == 0;
}

// The recorder's socket is in its own network namespace. From another, only procfs leads to it.
bool can_reach_recorder() {
  channel::attaching::Address address;
  if (channel::attaching::LinkPath path;
      !channel::attaching::parse(session().address.data(), address) ||
      channel::attaching::find_in_procfs(address, path)) {
    return true;
  }
  const std::uint64_t own = channel::own_network_namespace();
  return own == 0 || own == session().channel.identity().network_namespace;
}

Obstacle find_obstacle(const ExecTarget& program, const char* const* environment) {
  const bool can_read = kernel_can_read_launch(program.path, program.arguments);
  if (const Obstacle obstacle =
          freestanding::check_program(program.directory, program.path, session().loader,
                                      can_read ? program.arguments : nullptr)) {
    return obstacle;
  }
  if (const Obstacle obstacle =
          freestanding::check_inheritance(environment, session().settings.insists)) {
    return obstacle;
  }
  return can_load_agent() && can_reach_recorder() ? Obstacle() : UnsampledReason::kAgentUnreadable;
}

void set_name(LaunchDecision& decision, std::string_view path) {
  const std::string_view name = freestanding::base_name(path);
  freestanding::copy_text(name.empty() ? "?" : name, decision.name);
}

// False if exec would not get as far as this file.
bool judge_file(const ExecTarget& program, const char* path, const char* const* environment,
                LaunchDecision& decision) {
  if (program.may_change_directory && path[0] != '/') {
    decision.obstacle = UnsampledReason::kUnreadable;
  } else if (freestanding::is_executable_file(program.directory, path)) {
    decision.obstacle = find_obstacle({path, program.arguments, program.directory}, environment);
  } else {
    return false;
  }
  return true;
}

// The first executable file, as execvp looks for it: in the caller's PATH, not the child's.
bool judge_by_search(const ExecTarget& program, const char* const* environment,
                     LaunchDecision& decision) {
  const char* const variable = find_variable(environ, "PATH");
  std::string_view folders = variable != nullptr ? variable : "/bin:/usr/bin";
  const Scratch candidate(std::min<std::size_t>(folders.size(), PATH_MAX) +
                          std::strlen(program.path) + 2);
  for (bool more = candidate.data() != nullptr; more;) {
    more = folders.find(':') != std::string_view::npos;
    const std::string_view folder = freestanding::take_field(folders, ':');
    if (folder.size() < PATH_MAX) {
      *append_text(candidate.data(), folder, folder.empty() ? "" : "/", program.path) = '\0';
      if (judge_file(program, candidate.data(), environment, decision)) {
        return true;
      }
    }
  }
  return false;
}

// The descriptor may not be open for reading, so the file is opened again through procfs.
void judge_descriptor(const ExecTarget& program, const char* const* environment,
                      LaunchDecision& decision) {
  std::array<char, 40> link{};
  std::to_chars(append_text(link.data(), "/proc/thread-self/fd/"), &link.back(), program.directory);
  std::array<char, 256> target{};
  system_call(SYS_readlinkat, AT_FDCWD, link.data(), target.data(), target.size() - 1);
  set_name(decision, target.data());
  decision.exists = true;
  decision.obstacle = find_obstacle({link.data(), program.arguments}, environment);
}

void send_unsampled_as(pid_t pid, UnsampledReason reason, std::string_view name) {
  channel::send_unsampled(session().channel, stamp(), static_cast<std::uint32_t>(pid), reason,
                          name);
}

pid_t calling_process() {
  const long pid = system_call(SYS_getpid);
  return static_cast<pid_t>(failed(pid) ? session().pid : pid);
}

void report_obstacle(const LaunchDecision& decision, pid_t pid) {
  if (decision.obstacle) {
    with_ample_stack([&] { send_unsampled_as(pid, *decision.obstacle, decision.name.data()); });
  }
}

void judge(const ExecTarget& program, const char* const* environment, LaunchDecision& decision) {
  decision.is_ours =
      kernel_can_read_launch(program.path, environment) && !names_another_recorder(environment);
  if (!decision.is_ours || !session().channel.recorder_lives()) {
    return;
  }
  note_child_through_libc();
  set_name(decision, program.path);
  if (is_restricted()) {
    decision.exists = true;
    decision.obstacle = UnsampledReason::kSeccomp;
  } else if (program.path[0] == '\0' && program.directory != AT_FDCWD) {
    judge_descriptor(program, environment, decision);
  } else if (program.searches_path && std::strchr(program.path, '/') == nullptr) {
    decision.exists = judge_by_search(program, environment, decision);
  } else {
    decision.exists = judge_file(program, program.path, environment, decision);
  }
  if (decision.takes_agent()) {
    session().channel.expect(static_cast<std::uint32_t>(calling_process()));
  }
}

}  // namespace

LaunchDecision decide(const ExecTarget& program, const char* const* environment) {
  LaunchDecision decision;
  if (ensure_started()) {
    with_ample_stack([&] { judge(program, environment, decision); });
  }
  return decision;
}

void note_child_through_libc() {
  has_seen_child = true;
  has_made_child = true;
}

bool thread_has_children() { return has_made_child; }

bool has_children_through_libc() { return has_seen_child; }

void after_spawn(const LaunchDecision& decision, pid_t pid) {
  report_obstacle(decision, pid);
  if (pid > 0) {
    session().channel.expect(static_cast<std::uint32_t>(pid));
    pass_on_limits(pid);
  }
}

ExecAttempt::ExecAttempt(const LaunchDecision& decision)
    : is_reported_(decision.obstacle.has_value()) {
  report_obstacle(decision, calling_process());
  if (decision.exists) {
    pass_on_limits(0);
  }
  if (has_signals()) {
    probing::before_exec();
  }
}

ExecAttempt::~ExecAttempt() {
  if (has_signals()) {
    probing::after_failed_exec();
  }
  if (is_reported_) {
    with_ample_stack([] { send_unsampled_as(calling_process(), UnsampledReason::kOther, {}); });
  }
}

}  // namespace memprof::agent
