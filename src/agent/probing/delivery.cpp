#include "probing/delivery.h"

#include "probing/alternate_stack.h"
#include "probing/dispositions.h"
#include "probing/go_runtime.h"
#include "runahead/runahead.h"

// Returned in two registers.
struct SignalRoute {
  std::uintptr_t handler;  // zero if there is no more to do
  std::ptrdiff_t distance;
};

struct GuardedWord {
  std::uint64_t value;
  std::uint64_t was_read;
};

extern "C" {
#pragma GCC visibility push(hidden)
void memprof_signal_entry();
SignalRoute memprof_route_signal(int signal, siginfo_t* info, ucontext_t* context,
                                 std::uintptr_t frame);
GuardedWord memprof_guarded_read(std::uintptr_t address);
void memprof_guarded_read_failed();
#pragma GCC visibility pop
}

asm(R"(
  .pushsection .text
  .globl memprof_signal_entry, memprof_guarded_read, memprof_guarded_read_failed
  .hidden memprof_signal_entry, memprof_guarded_read, memprof_guarded_read_failed
  .type memprof_signal_entry, @function
  .p2align 4
memprof_signal_entry:
  .cfi_startproc
  endbr64
  mov %rsp, %rcx
  push %rdi
  .cfi_adjust_cfa_offset 8
  push %rsi
  .cfi_adjust_cfa_offset 8
  push %rdx
  .cfi_adjust_cfa_offset 8
  call memprof_route_signal
  mov %rax, %r11
  mov %rdx, %rcx
  pop %rdx
  .cfi_adjust_cfa_offset -8
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rdi
  .cfi_adjust_cfa_offset -8
  test %r11, %r11
  jz 1f
  add %rcx, %rsi
  add %rcx, %rdx
  add %rcx, %rsp
  xor %eax, %eax
  jmp *%r11
1:
  ret
  .cfi_endproc
  .size memprof_signal_entry, . - memprof_signal_entry

  .type memprof_guarded_read, @function
memprof_guarded_read:
  .cfi_startproc
  mov (%rdi), %rax
  mov $1, %edx
  ret
memprof_guarded_read_failed:
  xor %edx, %edx
  ret
  .cfi_endproc
  .size memprof_guarded_read, . - memprof_guarded_read
  .popsection
)");

namespace memprof::agent::probing {
namespace {

// As opposed to one that a process sent, or a report of bad memory that nothing has touched.
bool comes_from_instruction(const siginfo_t& info) {
  return (set_of(info.si_signo) & kFaultSignals) != 0 && info.si_code > 0 &&
         (info.si_signo != SIGBUS || info.si_code != BUS_MCEERR_AO);
}

// True if the signal is none of the program's business, or not yet.
bool absorb_during_burst(const siginfo_t& info, ucontext_t& context, ThreadTicks& ticks) {
  if (!comes_from_instruction(info)) {
    ticks.deferred[info.si_signo == SIGBUS ? 1 : 0] = info;
    return true;
  }
  greg_t& ip = context.uc_mcontext.gregs[REG_RIP];
  if (ip == reinterpret_cast<greg_t>(&memprof_guarded_read)) {
    ip = reinterpret_cast<greg_t>(&memprof_guarded_read_failed);
    return true;
  }
  return runahead::resume_after_fault(context);
}

// The kernel kills a process that faults with the signal blocked, whatever its action is.
void die_by_fault() {
  change_mask(SIG_BLOCK, set_of(SIGSEGV));
  asm volatile("hlt");
}

}  // namespace

std::uintptr_t signal_entry() { return reinterpret_cast<std::uintptr_t>(&memprof_signal_entry); }

// The signal arrives again in the interrupted context, so a core dump shows no trace of the agent.
void die_by(const siginfo_t& info, ucontext_t& context) {
  const Action default_action;
  SignalSet& mask = context.uc_sigmask.__val[0];
  if (!failed(exchange_action(info.si_signo, &default_action, nullptr)) &&
      !failed(send_to_self(info))) {
    mask &= ~set_of(info.si_signo);
  } else if (comes_from_instruction(info)) {
    mask |= set_of(info.si_signo);
  } else {
    die_by_fault();
  }
}

void resend_deferred(ThreadTicks& ticks, const ucontext_t& interrupted) {
  for (siginfo_t& info : ticks.deferred) {
    if (info.si_signo == 0) {
      continue;
    }
    const bool is_for_another_thread =
        (kernel_set(interrupted.uc_sigmask) & set_of(info.si_signo)) != 0 &&
        info.si_code != SI_TKILL;
    const long pid = system_call(SYS_getpid);
    if (!is_for_another_thread) {
      send_to_self(info);
    } else if (!failed(pid) &&
               failed(system_call(SYS_rt_sigqueueinfo, pid, info.si_signo, &info))) {
      system_call(SYS_kill, pid, info.si_signo);
    }
    info.si_signo = 0;
  }
}

std::optional<std::uint64_t> try_read(std::uintptr_t address) {
  const GuardedWord word = memprof_guarded_read(address);
  return word.was_read != 0 ? std::optional(word.value) : std::nullopt;
}

}  // namespace memprof::agent::probing

[[gnu::used]] SignalRoute memprof_route_signal(int signal, siginfo_t* info, ucontext_t* context,
                                               std::uintptr_t frame) {
  using namespace memprof::agent::probing;
  // Only faults are unblocked during a burst. A thread made by a raw clone sees its creator's
  // state.
  ThreadTicks* const ticks = current_ticks();
  if (ticks != nullptr && ticks->is_in_burst && ticks->is_on_agent_stack(frame) &&
      absorb_during_burst(*info, *context, *ticks)) {
    return {};
  }
  const Recipient recipient = take_recipient(signal);
  if (recipient.handler == kDefaultHandler) {
    die_by(*info, *context);
    return {};
  }
  if (signal == SIGCHLD && recipient.is_go && info != nullptr) {
    report_child_of_go(*info);
  }
  const FrameMove move = recipient.moves_frame ? move_signal_frame(frame, *context) : FrameMove{};
  if (!move.fits) {
    siginfo_t overflow{};
    overflow.si_signo = SIGSEGV;
    overflow.si_code = SI_KERNEL;
    die_by(overflow, *context);
    return {};
  }
  return {recipient.handler, move.distance};
}
