#include "lifecycle.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "environment.h"
#include "fork.h"
#include "heap/own_memory.h"
#include "hooks.h"
#include "memprof/channel/attach.h"
#include "probing/probing.h"
#include "session.h"
#include "system_call.h"
#include "thread.h"

namespace memprof::agent {
namespace {

enum class Stage { kUntried, kStarting, kAtWork, kIdle };

constinit std::atomic<Stage> stage = Stage::kUntried;
constinit std::atomic<std::uint32_t> ended_pid = 0;

bool attach_to_recorder(const char* address) {
  Session& state = session();
  state.channel = channel::attach(address);
  if (!state.channel || !state.channel.recorder_lives()) {
    return false;
  }
  state.settings = state.channel.settings();
  state.settings.agent_path.back() = '\0';
  state.settings.address.back() = '\0';
  state.pid = static_cast<std::uint32_t>(system_call(SYS_getpid));
  if (!channel::shares_pid_namespace(state.channel)) {
    report_unsampled(channel::UnsampledReason::kPidNamespace);
    return false;
  }
  state.loader = channel::own_loader();
  state.agent_file = channel::identify_file(state.settings.agent_path.data());
  state.network_namespace = channel::identify_file("/proc/self/ns/net");
  return true;
}

bool start_work() {
  const char* const address = find_variable(environ, channel::kAddressVariable);
  if (!attach_to_recorder(address)) {
    heap::on_process_start(false);
    return false;
  }
  if (kCanProbe && session().settings.probe) {
    session().reports_tasks = true;
    if (const channel::Owner parent = parent_named_in(address); parent.pid != 0) {
      channel::send_fork(session().channel, stamp(), parent);
    }
    report_name(true);
    probing::start_process();
  }
  heap::on_process_start(session().settings.heap);
  watch_forks();
  start_first_thread();
  return true;
}

// The rest of start-up, which may call malloc and so cannot be done from inside it.
[[gnu::constructor]] void finish_start(int argument_count, char** arguments) {
  const int saved_errno = errno;
  const bool at_work = ensure_started();
  const heap::OwnAllocations own_allocations;
  hide_variables(arguments + argument_count + 1);
  find_exec_definitions();
  find_fork_definitions();
  find_shell_definitions();
  find_system_definitions();
  find_thread_definitions();
  if constexpr (kCanProbe) {
    probing::find_definitions();
  }
  if (at_work) {
    find_fast_clock();
  }
  if (at_work && has_signals()) {
    probing::load_decoder();
  }
  errno = saved_errno;
}

[[gnu::destructor]] void finish_at_exit() { end_process(); }

}  // namespace

bool ensure_started() {
  Stage seen = stage.load(std::memory_order_acquire);
  if (seen == Stage::kUntried && environ != nullptr &&
      stage.compare_exchange_strong(seen, Stage::kStarting)) [[unlikely]] {
    const int saved_errno = errno;
    seen = start_work() ? Stage::kAtWork : Stage::kIdle;
    stage.store(seen, std::memory_order_release);
    errno = saved_errno;
  }
  return seen == Stage::kAtWork;
}

bool is_borrowing_memory() {
  const long pid = system_call(SYS_getpid);
  return !failed(pid) && pid != session().pid;
}

void retire(channel::UnsampledReason reason) {
  if (stage.exchange(Stage::kIdle) != Stage::kAtWork) {
    return;
  }
  report_unsampled(reason);
  session().reports_tasks = false;
  if (has_signals()) {
    probing::stop_all_ticks();
  }
  if (session().settings.heap) {
    heap::stop_for_good();
  }
}

void end_process() {
  if (reports_tasks() && !is_borrowing_memory() &&
      ended_pid.exchange(session().pid) != session().pid) {
    const auto parent = static_cast<std::uint32_t>(std::max(system_call(SYS_getppid), 0L));
    channel::Stamp last = stamp();
    last.tid = last.pid;
    channel::send_exit(session().channel, last, {parent, parent});
  }
}

bool before_mapping(int flags, int fd) {
  return has_signals() && (flags & MAP_ANONYMOUS) == 0 && probing::before_mapping(fd);
}

void after_mapping(void* address, std::size_t bytes, int flags, bool held_bursts) {
  if (has_signals()) {
    probing::after_mapping(address_of(address), address == MAP_FAILED ? 0 : bytes, flags,
                           held_bursts);
  }
}

void after_remapping(void* old_address, void* address, std::size_t bytes) {
  if (has_signals() && address != MAP_FAILED) {
    probing::after_remapping(address_of(old_address), address_of(address), bytes);
  }
}

void after_unmapping(void* address, std::size_t bytes) {
  if (has_signals()) {
    probing::after_unmapping(address_of(address), bytes);
  }
}

const channel::Channel& recorder_channel() { return session().channel; }

void announce_code(std::uintptr_t address) {
  if (has_signals() && reports_tasks()) {
    probing::announce_code(address);
  }
}

}  // namespace memprof::agent
