#include "probing/interrupted_calls.h"

#include <algorithm>
#include <array>

namespace memprof::agent::probing {
namespace {

constexpr greg_t kSystemCallLength = 2;

// Those that can sleep, and that SA_RESTART restarts.
constexpr std::array<greg_t, 27> kRestartedCalls{
    SYS_read,     SYS_readv,    SYS_write,    SYS_writev,       SYS_ioctl,           SYS_open,
    SYS_openat,   SYS_wait4,    SYS_waitid,   SYS_accept,       SYS_accept4,         SYS_connect,
    SYS_recvfrom, SYS_recvmsg,  SYS_recvmmsg, SYS_sendto,       SYS_sendmsg,         SYS_sendmmsg,
    SYS_flock,    SYS_fcntl,    SYS_futex,    SYS_mq_timedsend, SYS_mq_timedreceive, SYS_splice,
    SYS_tee,      SYS_vmsplice, SYS_sendfile};

// These come from CPU time, and so with a tick, and never to a thread that sleeps.
constexpr SignalSet kCpuTimeSignals = set_of(SIGPROF) | set_of(SIGVTALRM) | set_of(SIGXCPU);

// Whether the first of these signals that has a handler wants the call to fail with EINTR.
bool first_handler_interrupts(SignalSet signals) {
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    Action action;
    if ((signals & set_of(signal)) != 0 && !failed(exchange_action(signal, nullptr, &action)) &&
        action.has_function()) {
      return (action.flags & SA_RESTART) == 0;
    }
  }
  return false;
}

}  // namespace

// The instruction leaves its return address in rcx, and the flags in r11.
void repair_interrupted_call(ThreadTicks& ticks, ucontext_t& interrupted) {
  greg_t* const registers = interrupted.uc_mcontext.gregs;
  if (registers[REG_R11] != registers[REG_EFL]) {
    return;
  }
  const SignalSet blocked = kernel_set(interrupted.uc_sigmask);
  if (registers[REG_RCX] == registers[REG_RIP] && registers[REG_RAX] == -EINTR) {
    ticks.overtaken = pending_signals() & blocked;
  } else if (registers[REG_RCX] == registers[REG_RIP] + kSystemCallLength &&
             std::ranges::find(kRestartedCalls, registers[REG_RAX]) != kRestartedCalls.end() &&
             first_handler_interrupts(pending_signals() & ~blocked & ~kCpuTimeSignals)) {
    registers[REG_RIP] += kSystemCallLength;
    registers[REG_RAX] = -EINTR;
  }
}

}  // namespace memprof::agent::probing
