#include "runtime/own_stack.h"

#include "probing/probing.h"
#include "runtime/kernel_signals.h"
#include "runtime/system_call.h"
#include "session.h"
#include "thread.h"

extern "C" [[gnu::visibility("hidden")]] void memprof_switch_stack(void* argument,
                                                                   void (*function)(void*),
                                                                   std::uintptr_t top);

asm(R"(
  .pushsection .text
  .globl memprof_switch_stack
  .hidden memprof_switch_stack
  .type memprof_switch_stack, %function
  .p2align 4
memprof_switch_stack:
  .cfi_startproc
)"
#if defined(__x86_64__)
    R"(
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  mov %rbp, %rsp
  pop %rbp
  .cfi_def_cfa %rsp, 8
)"
#else
    R"(
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_def_cfa sp, 0
)"
#endif
    R"(
  ret
  .cfi_endproc
  .size memprof_switch_stack, . - memprof_switch_stack
  .popsection
)");

namespace memprof::agent {
namespace {

constexpr std::uintptr_t kStackAlignment = 16;

bool holds_signals() { return has_signals() && probing::can_hold_signals(); }

}  // namespace

void call_on_own_stack(void (*function)(void*), void* argument) {
  const ThreadState* const thread = current_thread;
  const bool is_elsewhere = thread != nullptr && !is_on_own_stack();
  SignalSet mask = 0;
  if (is_elsewhere && holds_signals()) {
    memprof_switch_stack(argument, function, thread->own_stack_top() - kStackAlignment);
    probing::release_held_signals();
  } else if (is_elsewhere && !failed(change_mask(SIG_BLOCK, kAllSignals, &mask))) {
    memprof_switch_stack(argument, function, thread->own_stack_top() - kStackAlignment);
    change_mask(SIG_SETMASK, mask);
  } else {
    function(argument);
  }
}

void call_with_ample_stack(void (*function)(void*), void* argument) {
  constexpr std::uintptr_t kAmpleBytes = 64 * 1024;
  const ThreadState* const thread = current_thread;
  const std::uintptr_t here = address_of(__builtin_frame_address(0));
  const bool has_room =
      thread != nullptr && here > thread->stack_low + kAmpleBytes && here < thread->stack_high;
  if (has_room && !has_signals()) {
    function(argument);
  } else {
    call_on_own_stack(function, argument);
  }
}

}  // namespace memprof::agent
