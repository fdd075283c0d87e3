#include "probing/signals/delivery.h"

#include <algorithm>
#include <cstring>

#include "memprof/runahead/guarded.h"
#include "memprof/runahead/runahead.h"
#include "probing/probing.h"
#include "probing/signals/alternate_stack.h"
#include "probing/signals/dispositions.h"
#include "probing/signals/go_runtime.h"
#include "probing/signals/interrupted_calls.h"
#include "probing/signals/stolen_signals.h"
#include "probing/ticks.h"
#include "runtime/own_stack.h"

// Returned in two registers. With neither, the entry just returns.
struct SignalRoute {
  std::uintptr_t handler;
  const std::atomic<std::uint32_t>* held_count;  // for a frame at the top of the agent's stack
};

extern "C" {
#pragma GCC visibility push(hidden)
void memprof_signal_entry();
SignalRoute memprof_route_signal(int signal, siginfo_t* info, ucontext_t* context,
                                 std::uintptr_t frame);
void memprof_deliver_held(ucontext_t* context);
void memprof_last_check();
void memprof_last_check_end();
#pragma GCC visibility pop
}

asm(R"(
  .pushsection .text
  .globl memprof_signal_entry
  .hidden memprof_signal_entry
  .globl memprof_last_check, memprof_last_check_end
  .hidden memprof_last_check, memprof_last_check_end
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
  test %rcx, %rcx
  jnz 2f
  test %r11, %r11
  jz 1f
  xor %eax, %eax
  jmp *%r11
1:
  ret
2:
  mov %rcx, %rbx
  add $8, %rsp
  .cfi_adjust_cfa_offset -8
  .cfi_undefined %rip
memprof_last_check:
  cmpl $0, (%rbx)
  jne 3f
  mov $15, %eax  # rt_sigreturn
  syscall
memprof_last_check_end:
3:
  mov %rsp, %rdi
  call memprof_deliver_held
  jmp memprof_last_check
  .cfi_endproc
  .size memprof_signal_entry, . - memprof_signal_entry
  .popsection
)");

namespace memprof::agent::probing {
namespace {

// The frame that the kernel builds to run a handler, for the signals that the agent delivers
// itself. From low to high, it has the return address, the kernel's ucontext (which ends with one
// word of the mask), the siginfo, padding, and the extended registers.
constexpr std::size_t kContextOffset = sizeof(void*);
constexpr std::size_t kInfoOffset =
    kContextOffset + offsetof(ucontext_t, uc_sigmask) + sizeof(SignalSet);
constexpr std::uintptr_t kRegisterAlignment = 64;
constexpr std::size_t kRedZoneBytes = 128;

// The kernel saves the extended registers after the legacy ones, and notes their size in between.
std::size_t register_area_bytes(const _libc_fpstate& registers) {
  constexpr std::size_t kNoteOffset = 464;
  _fpx_sw_bytes note;
  std::memcpy(&note, reinterpret_cast<const char*>(&registers) + kNoteOffset, sizeof note);
  return note.magic1 == FP_XSTATE_MAGIC1 ? note.extended_size : sizeof registers;
}

// The end of the free stack that the frame belongs on.
std::uintptr_t rightful_top(const ThreadState& thread, std::uintptr_t interrupted,
                            const Recipient& recipient) {
  const ThreadTicks& ticks = *thread.ticks;
  if (recipient.is_go && interrupted - alternate_stack_base(thread) > kGuestStackBytes) {
    return thread.guest_stack_top();
  }
  if (recipient.is_on_stack && !recipient.is_go && has_program_stack(ticks) &&
      !is_on_program_stack(ticks, interrupted)) {
    return address_of(ticks.program_stack.ss_sp) + ticks.program_stack.ss_size;
  }
  return interrupted - kRedZoneBytes;
}

void start_handler(ucontext_t& context, std::uintptr_t frame, const HeldSignal& signal) {
  constexpr greg_t kTrapDirectionAndResumeFlags = 0x10500;
  greg_t* const registers = context.uc_mcontext.gregs;
  registers[REG_RIP] = static_cast<greg_t>(signal.recipient.handler);
  registers[REG_RSP] = static_cast<greg_t>(frame);
  registers[REG_RDI] = signal.number;
  registers[REG_RSI] = registers[REG_RSP] + greg_t{kInfoOffset};
  registers[REG_RDX] = registers[REG_RSP] + greg_t{kContextOffset};
  registers[REG_RAX] = 0;
  registers[REG_EFL] &= ~kTrapDirectionAndResumeFlags;
  // The floating-point unit as a new program has it.
  _libc_fpstate& unit = *context.uc_mcontext.fpregs;
  unit.cwd = 0x37f;
  unit.swd = 0;
  unit.ftw = 0;
  unit.mxcsr = 0x1f80;
}

// Returning from a frame gives the thread the alternate stack that the frame names, and a runtime
// with user threads may return on another thread. This makes the frame name none.
// The kernel ignores a stack that is too small, and leaves the thread's as it is.
void forget_alternate_stack(const ThreadState& thread, ucontext_t& context) {
  if (address_of(context.uc_stack.ss_sp) == alternate_stack_base(thread)) {
    context.uc_stack = {};
  }
}

// `context` is in a frame that the kernel built. This copies that frame, as one for `signal`, to
// where the kernel would have put it without the agent, and makes `context` the start of the
// handler. The mask is left to the caller. False if the stack has no room.
bool push_signal_frame(const ThreadState& thread, ucontext_t& context, const HeldSignal& signal) {
  const std::uintptr_t frame = address_of(&context) - kContextOffset;
  const std::uintptr_t registers = address_of(context.uc_mcontext.fpregs);
  const std::size_t register_bytes = register_area_bytes(*context.uc_mcontext.fpregs);
  const std::uintptr_t top = rightful_top(thread, register_of(context, REG_RSP), signal.recipient);
  const std::uintptr_t moved_registers = (top - register_bytes) & ~(kRegisterAlignment - 1);
  const std::uintptr_t moved = moved_registers - (registers - frame);
  const bool overflows =
      is_on_program_stack(*thread.ticks, top) && !is_on_program_stack(*thread.ticks, moved);
  if (overflows ||
      !runahead::memprof_copy_bytes(moved, frame, registers + register_bytes - frame).ok) {
    return false;
  }
  *pointer_to<std::uintptr_t>(moved) = signal.restorer;
  *pointer_to<siginfo_t>(moved + kInfoOffset) = signal.info;
  ucontext_t& saved = *pointer_to<ucontext_t>(moved + kContextOffset);
  saved.uc_mcontext.fpregs = pointer_to<_libc_fpstate>(moved_registers);
  forget_alternate_stack(thread, saved);
  start_handler(context, moved, signal);
  return true;
}

// As opposed to one that a process sent, or a report of bad memory that nothing has touched.
bool comes_from_instruction(const siginfo_t& info) {
  return is_fault(info.si_signo) && info.si_code > 0 &&
         (info.si_signo != SIGBUS || info.si_code != BUS_MCEERR_AO);
}

// The kernel kills a process that faults with the signal blocked, whatever its action is.
void die_by_fault() {
  change_mask(SIG_BLOCK, set_of(SIGSEGV));
  asm volatile("hlt");
}

// Its handler is the default action's if the process is now to die.
Recipient receive(int signal, siginfo_t& info, ucontext_t& context) {
  const Recipient recipient = take_recipient(signal);
  restore_origin(signal, info);
  if (recipient.handler == kDefaultHandler) {
    die_by(info, context);
  } else if (signal == SIGCHLD && recipient.is_go) {
    report_child_of_go(info);
  }
  return recipient;
}

// The return from a tick takes a signal before the thread has run another instruction. And the
// kernel sends its own signals elsewhere while the first thread is off the CPU with a tick pending.
bool may_be_misplaced(const ThreadTicks& ticks, const siginfo_t& info, const ucontext_t& context) {
  return info.si_code == SI_KERNEL || register_of(context, REG_RIP) == ticks.last_tick_ip;
}

std::uintptr_t route_passed_on(int signal, const siginfo_t* info, ucontext_t* context) {
  const std::uintptr_t handler = take_recipient(signal).handler;
  if (handler == kDefaultHandler && info != nullptr && context != nullptr) {
    die_by(*info, *context);
  }
  return handler;
}

std::uintptr_t route_on_programs_stack(int signal, siginfo_t& info, ucontext_t& context) {
  if (signal == kTickSignal ? put_off_tick(info)
                            : repeats_passed_alarm(signal, info) && repeat_call(context)) {
    return 0;
  }
  if (signal == kTickSignal) {
    claim_interruption(context);
    return displaced_handler(info, context);
  }
  const Recipient recipient = receive(signal, info, context);
  const ThreadTicks* const ticks = current_ticks();
  bool was_passed_on = false;
  if (ticks != nullptr) {
    forget_alternate_stack(*current_thread, context);
    if (may_be_misplaced(*ticks, info, context) && prefers_first_thread(signal, info, recipient)) {
      on_own_stack([&] { was_passed_on = pass_to_first_thread(signal, info); });
    }
  }
  if (was_passed_on) {
    repeat_call(context);
    return 0;
  }
  claim_interruption(context);
  return recipient.handler;
}

// A signal that interrupts this takes the next place, and is done before anything reads either.
//
// Frames are pushed in this order, so the last signal's handler runs first. The one that
// interrupted the program goes to the front, though others may have been held before its own entry
// ran: a fault's handler may jump away, and would take with it the frames under its own.
void add_held(ThreadTicks& ticks, const HeldSignal& signal, bool is_outermost) {
  if (const std::uint32_t index = ticks.held_count++; index < ticks.held.size()) {
    const std::uint32_t place = is_outermost ? 0 : index;
    std::copy_backward(&ticks.held[place], &ticks.held[index], &ticks.held[index] + 1);
    ticks.held[place] = signal;
  } else {
    --ticks.held_count;
  }
}

// Gives what the handler would block.
SignalSet hold(ThreadTicks& ticks, int signal, siginfo_t& info, ucontext_t& context,
               bool may_be_stolen, bool is_outermost = false) {
  if (repeats_passed_alarm(signal, info) && repeat_call(context)) {
    return 0;
  }
  const Recipient recipient = receive(signal, info, context);
  if (recipient.handler == kDefaultHandler) {
    return 0;
  }
  add_held(ticks,
           {.info = info,
            .number = signal,
            .recipient = recipient,
            .restorer = pointer_to<std::uintptr_t>(address_of(&context))[-1],
            .may_be_stolen = may_be_stolen && prefers_first_thread(signal, info, recipient)},
           is_outermost);
  // These come with every tick of a program that profiles itself, and are in no hurry.
  if ((set_of(signal) & kCpuTimeSignals) == 0) {
    ticks.holds_urgent_signal = true;
  }
  return ticks.held_count < ticks.held.size() / 2 ? recipient.mask : kAllSignals;
}

void call_displaced_handler(siginfo_t& info, ucontext_t& context) {
  claim_interruption(context);
  if (const std::uintptr_t handler = displaced_handler(info, context); handler != 0) {
    pointer_to<void(int, siginfo_t*, void*)>(handler)(kTickSignal, &info, &context);
  }
}

void take_inside_agent(ThreadTicks& ticks, int signal, siginfo_t& info, ucontext_t& context) {
  const auto check = reinterpret_cast<std::uintptr_t>(&memprof_last_check);
  if (register_of(context, REG_RIP) - check <
      reinterpret_cast<std::uintptr_t>(&memprof_last_check_end) - check) {
    context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(check);
  }
  if (signal == kTickSignal) {
    if (put_off_tick(info)) {
      resume_call(ticks, context);
    } else {
      call_displaced_handler(info, context);
    }
  } else if (is_fault(signal) && comes_from_instruction(info)) {
    if (!runahead::resume_after_fault(context)) {
      die_by(info, context);
    }
  } else if ((ticks.faults_let_in & set_of(signal)) != 0) {
    ticks.deferred[signal == SIGBUS ? 1 : 0] = info;
  } else {
    // A fault of the agent's while its signal is blocked would be fatal.
    const SignalSet more = hold(ticks, signal, info, context, true) &
                           ~(mask_of(context) | kFaultSignals | set_of(kTickSignal));
    ticks.blocked_for_held |= more;
    mask_of(context) |= more;
  }
}

void take_at_top(ThreadTicks& ticks, int signal, siginfo_t& info, ucontext_t& context) {
  ticks.has_rewound_call = false;
  if (signal != kTickSignal) {
    hold(ticks, signal, info, context, may_be_misplaced(ticks, info, context),
         /*is_outermost=*/true);
    return;
  }
  if (ticks.held_count != 0 && ticks.holds_urgent_signal && !ticks.held[0].recipient.restarts) {
    fail_restarted_call(context);
  }
  if (!take_tick(ticks, info, context)) {
    call_displaced_handler(info, context);
  }
  ticks.last_tick_ip = register_of(context, REG_RIP);
}

// A call such as sigsuspend has a mask of its own. The frame holds the one to go back to, and the
// thread still has the call's, which is the one that a handler starts from.
SignalSet mask_under_handlers(ThreadTicks& ticks, ucontext_t& context) {
  SignalSet mask = 0;
  if (has_fresh_interruption(context) && !failed(change_mask(SIG_BLOCK, 0, &mask))) {
    return mask & ~ticks.blocked_for_held.exchange(0) & ~(blocked_in_ticks() & ~mask_of(context));
  }
  // A hook that held a signal has left the thread with more blocked.
  return mask_of(context) &= ~ticks.blocked_for_held.exchange(0);
}

// As the kernel does when a frame does not fit.
void report_overflow(ThreadTicks& ticks, ucontext_t& context, const HeldSignal& signal) {
  siginfo_t info{};
  info.si_signo = SIGSEGV;
  info.si_code = SI_KERNEL;
  if (signal.number == SIGSEGV || (mask_of(context) & set_of(SIGSEGV)) != 0 ||
      !faults_are_guarded()) {
    die_by(info, context);
  } else {
    hold(ticks, SIGSEGV, info, context, false);
  }
}

void deliver_held(const ThreadState& thread, ucontext_t& context) {
  ThreadTicks& ticks = *thread.ticks;
  std::uint32_t next = 0;
  for (std::uint32_t count = next; !ticks.held_count.compare_exchange_strong(count, 0);
       count = next) {
    const HeldSignal& signal = ticks.held[next++];
    if (signal.may_be_stolen && pass_to_first_thread(signal.number, signal.info)) {
      mask_under_handlers(ticks, context);
      ticks.has_rewound_call |= has_fresh_interruption(context) && repeat_call(context);
      continue;
    }
    undo_resuming(ticks, context);
    const SignalSet mask = mask_under_handlers(ticks, context) | signal.recipient.mask;
    claim_interruption(context);
    if (push_signal_frame(thread, context, signal)) {
      mask_of(context) = mask;
    } else {
      report_overflow(ticks, context, signal);
    }
  }
  ticks.holds_urgent_signal = false;
}

}  // namespace

bool can_hold_signals() {
  const ThreadTicks* const ticks = current_ticks();
  // Should the empty tick find the queue of signals full, the next real one does its work.
  return ticks != nullptr && ticks->owns_alternate_stack && ticks->timer != 0 &&
         can_send_empty_tick();
}

void release_held_signals() {
  if (current_ticks()->held_count != 0) {
    send_empty_tick();
  }
}

std::uintptr_t signal_entry() { return reinterpret_cast<std::uintptr_t>(&memprof_signal_entry); }

// The signal arrives again in the interrupted context, so a core dump shows no trace of the agent.
void die_by(const siginfo_t& info, ucontext_t& context) {
  const KernelAction default_action;
  SignalSet& mask = mask_of(context);
  if (!failed(exchange_action(info.si_signo, &default_action, nullptr)) &&
      !failed(send_to_self(info))) {
    mask &= ~set_of(info.si_signo);
  } else if (comes_from_instruction(info)) {
    mask |= set_of(info.si_signo);
  } else {
    die_by_fault();
  }
}

void resend_deferred(ThreadTicks& ticks) {
  for (siginfo_t& info : ticks.deferred) {
    if (info.si_signo == 0) {
      continue;
    }
    const long pid = system_call(SYS_getpid);
    if (info.si_code == SI_TKILL) {
      send_to_self(info);
    } else if (!failed(pid) &&
               failed(system_call(SYS_rt_sigqueueinfo, pid, info.si_signo, &info))) {
      system_call(SYS_kill, pid, info.si_signo);
    }
    info.si_signo = 0;
  }
}

}  // namespace memprof::agent::probing

[[gnu::used]] SignalRoute memprof_route_signal(int signal, siginfo_t* info, ucontext_t* context,
                                               std::uintptr_t frame) {
  using namespace memprof::agent::probing;
  // A handler that was set unseen may pass a signal on, as a call, to the one that it replaced.
  if (memprof::agent::address_of(context) != frame + sizeof(void*)) {
    return {.handler = route_passed_on(signal, info, context)};
  }
  // A thread made by a raw clone sees its creator's state, but has another stack.
  const memprof::agent::ThreadState* const thread = memprof::agent::current_thread;
  if (thread == nullptr || thread->ticks == nullptr || !thread->own_stack_holds(frame)) {
    return {.handler = route_on_programs_stack(signal, *info, *context)};
  }
  if (thread->own_stack_holds(register_of(*context, REG_RSP))) {
    take_inside_agent(*thread->ticks, signal, *info, *context);
    return {};
  }
  take_at_top(*thread->ticks, signal, *info, *context);
  return {.held_count = &thread->ticks->held_count};
}

[[gnu::used]] void memprof_deliver_held(ucontext_t* context) {
  memprof::agent::probing::deliver_held(*memprof::agent::current_thread, *context);
}
