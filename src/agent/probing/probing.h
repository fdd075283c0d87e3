#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The probe's side of the agent, as the rest sees it. It exists only on x86-64. Apart from the
// first two, call these only where has_signals() is true.
namespace memprof::agent {
struct Thread;
}

namespace memprof::agent::probing {

// Installs the handlers and reports the mappings, or says why it cannot.
void start_process();
void find_definitions();
// It calls malloc. Until then, bursts end at the first rare instruction.
void load_decoder();

// Each on the thread itself.
void begin_thread(Thread& thread);
void start_ticks(Thread& thread);
void end_thread(Thread& thread);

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
void announce_code(std::uintptr_t address);
// Memory whose page faults the program serves itself.
void keep_out_of(std::uintptr_t address, std::size_t bytes);

// Does rt_sigaction, rt_sigprocmask or sigaltstack for the program, and gives the kernel's result.
long signal_call(long number, const std::array<long, 6>& arguments);

}  // namespace memprof::agent::probing
