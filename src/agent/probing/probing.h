#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// The probe's side of the agent, as the rest sees it. It exists only on x86-64. Apart from the
// first, call these only where has_signals() is true.
namespace memprof::agent {
struct ThreadState;
}

namespace memprof::agent::probing {

// Installs the handlers, or says why it cannot.
void start_process();
// On the agent's own stack: reads the mappings and loads the decoder, which otherwise wait until a
// tick needs them.
void load_what_ticks_need();

// Each on the thread itself.
void begin_thread(ThreadState& thread);
void start_ticks(ThreadState& thread);
// False if the kernel may still use its stack, which must then not pass to another thread.
bool end_thread(ThreadState& thread);

// Around a hook's stay on the agent's own stack. See delivery.h.
bool can_hold_signals();
void release_held_signals();

// After RLIMIT_SIGPENDING has changed.
void keep_within_signal_limit();
void stop_all_ticks();
// Returns once no tick that began earlier will make another system call.
void wait_for_ticks_under_way();
// After libc may have installed its own handler for the tick's signal.
void reclaim_tick_signal();

std::uint64_t map_version();
// In the child of a fork, with the version from before it.
void forget_parent(std::uint64_t version_at_fork);

void before_exec();
void after_failed_exec();

// As in lifecycle.h. After a failed call, `bytes` is zero.
bool before_mapping(int fd);
void after_mapping(std::uintptr_t address, std::size_t bytes, int flags, bool held_bursts);
void after_remapping(std::uintptr_t old_address, std::uintptr_t address, std::size_t bytes);
void after_unmapping(std::uintptr_t address, std::size_t bytes);
void note_changed_mappings();
void announce_code(std::span<const std::uint64_t> addresses);
// The program is to serve its own page faults, and any process that has the descriptor can say
// where. From now on bursts read only the code of files.
void keep_out_of_data();

// The last call that the thread made through libc's syscall(), whose code does not show the number.
struct CallInFlight {
  std::uintptr_t function = 0;
  long number = 0;
};
inline constinit thread_local CallInFlight call_in_flight;

// Does rt_sigaction, rt_sigprocmask or sigaltstack for the program, and gives the kernel's result.
long signal_call(long number, const std::array<long, 6>& arguments);

}  // namespace memprof::agent::probing
