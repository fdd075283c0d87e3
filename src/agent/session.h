#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "memprof/channel/channel.h"
#include "memprof/channel/records.h"
#include "memprof/freestanding/eligibility.h"
#include "runtime/system_call.h"

namespace memprof::agent {

#if defined(__x86_64__)
inline constexpr bool kCanProbe = true;
#else
inline constexpr bool kCanProbe = false;
#endif

// What the agent knows of the recording and of its own process. It is written at start-up and in
// the child of a fork, and means something once ensure_started() has given true.
struct Session {
  channel::Channel channel;
  channel::Settings settings;
  // The value of MEMPROF_CHANNEL, up to its parent. Like the agent's path, it is never taken from
  // the channel, where a process with fewer rights could change it.
  std::array<char, 128> address{};
  std::uint32_t pid = 0;
  // Whether the agent sends the records of tasks and mappings, which is otherwise the kernel's job.
  std::atomic<bool> reports_tasks = false;
  bool was_at_work = false;  // It stays true if the agent retires.
  // Whether its signal handlers are in place. They stay, even if the ticks stop.
  bool has_signals = false;
  // As they were at start-up. A later program must see the same ones.
  freestanding::FileIdentity loader;
  freestanding::FileIdentity agent_file;
};

extern constinit Session the_session;
inline Session& session() { return the_session; }

// Constant on machines without the probe, whose agent is linked without the folder probing/.
[[gnu::always_inline]] inline bool has_signals() { return kCanProbe && session().has_signals; }

inline bool reports_tasks() { return session().reports_tasks.load(kRelaxed); }

// CLOCK_MONOTONIC_RAW, in nanoseconds.
std::uint64_t now();

// The calling thread, now. Each of a thread's stamps is later than the one before.
channel::Stamp stamp();

// Zero where a filter forbids asking.
std::uint64_t thread_cpu_time_ns();

// Until then, a stamp costs a system call.
void find_fast_clock();

// Tells the recorder that this process goes without ticks from now on. Unless some of its threads
// may still have them, the recorder samples it with the timer.
void report_unsampled(channel::UnsampledReason reason,
                      channel::UnsampledPart part = channel::UnsampledPart::kSomeThreads);

// Sends the calling thread's name as the kernel has it.
void report_name(bool is_exec);

// Ends all the agent's work in this process. It then passes every call on as it is.
void retire(channel::UnsampledReason reason);

// Sends the process's last records. It may be called more than once.
void end_process();

}  // namespace memprof::agent
