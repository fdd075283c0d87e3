#include "lifecycle.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "exec/environment.h"
#include "fork.h"
#include "limits/seccomp.h"
#include "loader/loaded_objects.h"
#include "loader/rebinding.h"
#include "memprof/channel/attach.h"
#include "probing/probing.h"
#include "runtime/own_memory.h"
#include "runtime/own_stack.h"
#include "runtime/system_call.h"
#include "session.h"
#include "thread.h"

// The linker defines these.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start, _end;  // NOLINT

namespace memprof::agent {
namespace {

enum class AgentStage { kUntried, kStarting, kAtWork, kIdle };

constinit std::atomic<AgentStage> stage = AgentStage::kUntried;
constinit std::atomic<std::uint32_t> ended_pid = 0;

bool attach_to_recorder(const char* address) {
  Session& state = session();
  state.channel = channel::attach(address);
  if (!state.channel || !state.channel.recorder_lives()) {
    return false;
  }
  state.settings = state.channel.settings();
  freestanding::copy_text(without_parent(address), state.address);
  find_fast_clock();
  state.pid = static_cast<std::uint32_t>(system_call(SYS_getpid));
  const bool comes_from_agent =
      state.channel.expects(state.pid) ||
      state.channel.expects(static_cast<std::uint32_t>(system_call(SYS_getppid)));
  if (const auto reason = channel::check_namespaces(state.channel.identity(), comes_from_agent)) {
    report_unsampled(*reason, channel::UnsampledPart::kWholeProgram);
    return false;
  }
  if (parent_named_in(address).pid == 0) {
    state.channel.release_rings_of(state.pid);
  }
  if (const auto reason = examine_new_code()) {
    report_unsampled(*reason, channel::UnsampledPart::kWholeProgram);
    return false;
  }
  note_own_mapping(&state.channel.header(), state.channel.identity().geometry.total_bytes, false);
  note_own_mapping(&__ehdr_start, address_of(&_end) - address_of(&__ehdr_start), true);
  state.loader = freestanding::own_loader();
  state.agent_file = freestanding::identify_file(agent_path());
  return true;
}

bool start_work() {
  const char* const address = find_variable(environ, channel::kAddressVariable);
  if (!attach_to_recorder(address)) {
    heap::on_process_start(false);
    return false;
  }
  session().was_at_work = true;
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

[[gnu::constructor]] void start_at_load(int argument_count, char** arguments) {
  if (ensure_started() && session().settings.heap) {
    const int saved_errno = errno;
    heap::before_main();
    errno = saved_errno;
  }
  before_constructors(getauxval(AT_ENTRY));
  hide_variables(arguments + argument_count + 1);
}

[[gnu::destructor]] void finish_at_exit() { end_process(); }

}  // namespace

bool ensure_started() {
  AgentStage seen = stage.load(std::memory_order_acquire);
  if (seen == AgentStage::kUntried && environ != nullptr &&
      stage.compare_exchange_strong(seen, AgentStage::kStarting)) [[unlikely]] {
    const int saved_errno = errno;
    seen = start_work() ? AgentStage::kAtWork : AgentStage::kIdle;
    stage.store(seen, std::memory_order_release);
    errno = saved_errno;
  }
  return seen == AgentStage::kAtWork;
}

bool is_borrowing_memory() {
  const long pid = system_call(SYS_getpid);
  return !failed(pid) && pid != session().pid;
}

void retire(channel::UnsampledReason reason) {
  if (stage.exchange(AgentStage::kIdle) != AgentStage::kAtWork) {
    return;
  }
  report_unsampled(reason, channel::UnsampledPart::kRestOfProgram);
  session().reports_tasks = false;
  if (has_signals()) {
    probing::stop_all_ticks();
  }
  if (session().settings.heap) {
    heap::stop_for_good();
  }
}

void end_process() {
  if (session().settings.heap) {
    heap::on_process_exit();
  }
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

void announce_code(std::span<const std::uint64_t> addresses) {
  if (has_signals() && reports_tasks()) {
    probing::announce_code(addresses);
  }
}

void before_new_code_runs() {
  if (stage == AgentStage::kAtWork) {
    with_ample_stack([] {
      if (const auto reason = examine_new_code()) {
        stop_making_calls(*reason);
      }
    });
  }
}

void before_constructors(std::uintptr_t code) {
  with_ample_stack([&] {
    if (!rebind_imports(code)) {
      stop_making_calls(channel::UnsampledReason::kBypassesHooks);
    }
  });
}

void before_losing_files() {
  if (has_signals() && reports_tasks() && !is_borrowing_memory()) {
    on_own_stack([] { probing::load_what_ticks_need(); });
  }
}

}  // namespace memprof::agent
