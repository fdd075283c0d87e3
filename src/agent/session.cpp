#include "session.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <array>
#include <charconv>
#include <ctime>
#include <string_view>

#include "loader/loaded_objects.h"
#include "runtime/system_call.h"
#include "thread.h"

namespace memprof::agent {

constinit Session the_session;

namespace {

// The recorder looks for this in the agent's file before it preloads it. A note is near the start.
struct StampNote {
  Elf64_Nhdr head{.n_namesz = sizeof MEMPROF_AGENT_STAMP};
  char name[sizeof MEMPROF_AGENT_STAMP] = MEMPROF_AGENT_STAMP;
};
[[gnu::used, gnu::retain, gnu::section(".note.memprof"),
  gnu::aligned(4)]] constexpr StampNote kStamp;

using ClockFunction = int(clockid_t, timespec*);
using CpuFunction = int();
constinit std::atomic<ClockFunction*> fast_clock = nullptr;
constinit std::atomic<CpuFunction*> fast_cpu = nullptr;
constinit thread_local std::uint64_t last_stamp_ns = 0;

std::uint32_t current_cpu() {
  CpuFunction* const cpu = fast_cpu.load(kRelaxed);
  return cpu == nullptr ? 0 : static_cast<std::uint32_t>(std::max(cpu(), 0));
}

using ThreadName = std::array<char, 17>;

std::string_view read_own_name(ThreadName& name) {
  name = {};
  system_call(SYS_prctl, PR_GET_NAME, name.data());
  return name.data();
}

// In a new pid namespace, /proc is the recorder's until the process mounts its own.
std::uint32_t pid_in_procfs() {
  std::array<char, 16> link{};
  system_call(SYS_readlinkat, AT_FDCWD, "/proc/self", link.data(), link.size());
  std::uint32_t pid = session().pid;
  std::from_chars(link.begin(), link.end(), pid);
  return pid;
}

}  // namespace

std::uint64_t now() {
  timespec time{};
  if (ClockFunction* const clock = fast_clock.load(kRelaxed)) {
    clock(CLOCK_MONOTONIC_RAW, &time);
  } else {
    system_call(SYS_clock_gettime, CLOCK_MONOTONIC_RAW, &time);
  }
  return static_cast<std::uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

channel::Stamp stamp() {
  last_stamp_ns = std::max(now(), last_stamp_ns + 1);
  return {.pid = session().pid, .tid = own_tid(), .time = last_stamp_ns, .cpu = current_cpu()};
}

std::uint64_t thread_cpu_time_ns() {
  timespec time{};
  system_call(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<std::uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

void find_fast_clock() {
  fast_clock = reinterpret_cast<ClockFunction*>(definition_in_libc("clock_gettime"));
  fast_cpu = reinterpret_cast<CpuFunction*>(definition_in_libc("sched_getcpu"));
}

void report_unsampled(channel::UnsampledReason reason, channel::UnsampledPart part) {
  std::uint32_t pid = session().pid;
  if (reason == channel::UnsampledReason::kPidNamespace) {
    pid = pid_in_procfs();
    using enum channel::UnsampledPart;
    part = pid != session().pid ? kWholeProgram : kUnderInnerPid;
  }
  ThreadName buffer;
  const std::string_view name = read_own_name(buffer);
  channel::send_unsampled(session().channel, stamp(), pid, reason,
                          name.empty() ? std::string_view(program_invocation_short_name) : name,
                          part);
}

void report_name(bool is_exec) {
  ThreadName buffer;
  if (const std::string_view name = read_own_name(buffer); is_exec || !name.empty()) {
    channel::send_comm(session().channel, stamp(), name, is_exec);
  }
}

}  // namespace memprof::agent
