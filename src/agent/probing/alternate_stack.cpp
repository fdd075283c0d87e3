#include "probing/alternate_stack.h"

#include <cerrno>
#include <cstring>

#include "lifecycle.h"
#include "probing/ticks.h"
#include "session.h"

namespace memprof::agent::probing {
namespace {

constexpr unsigned kAutoDisarm = 1U << 31;
constexpr std::size_t kKernelsLeastStackBytes = 2048;
constexpr std::size_t kRedZoneBytes = 128;

bool has_program_stack(const ThreadTicks& ticks) { return ticks.program_stack.ss_size != 0; }

bool disarms_itself(const stack_t& stack) {
  return (static_cast<unsigned>(stack.ss_flags) & kAutoDisarm) != 0;
}

// The kernel saves the extended registers after the legacy ones, and notes their size in between.
std::size_t register_area_bytes(const _libc_fpstate& registers) {
  constexpr std::size_t kNoteOffset = 464;
  _fpx_sw_bytes note;
  std::memcpy(&note, reinterpret_cast<const char*>(&registers) + kNoteOffset, sizeof note);
  return note.magic1 == FP_XSTATE_MAGIC1 ? note.extended_size : sizeof registers;
}

// The end of the free stack that the frame belongs on, or zero if it is to stay where it is.
std::uintptr_t rightful_top(const Thread& thread, std::uintptr_t interrupted) {
  const ThreadTicks& ticks = *thread.ticks;
  if (has_program_stack(ticks)) {
    return is_on_program_stack(ticks, interrupted)
               ? interrupted - kRedZoneBytes
               : address_of(ticks.program_stack.ss_sp) + ticks.program_stack.ss_size;
  }
  // The stack of a coroutine may be too small for a frame, in a runtime that has found the agent's
  // alternate stack by a raw system call and relies on it.
  constexpr std::size_t kOverflowBytes = 64 * 1024;
  const bool is_threads_own =
      interrupted + kOverflowBytes > thread.stack_low && interrupted < thread.stack_high;
  return is_threads_own ? interrupted - kRedZoneBytes : 0;
}

// The kernel rearms such a stack as a handler returns, which the agent does not see.
long hand_over(ThreadTicks& ticks, const stack_t& stack) {
  stop_ticks(ticks);
  report_unsampled(channel::UnsampledReason::kOther);
  const long result = system_call(SYS_sigaltstack, &stack, nullptr);
  ticks.owns_alternate_stack = failed(result);
  return result;
}

long set_program_stack(ThreadTicks& ticks, const stack_t& stack) {
  const auto mode = static_cast<unsigned>(stack.ss_flags) & ~kAutoDisarm;
  if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE) {
    return -EINVAL;
  }
  if (mode != SS_DISABLE && stack.ss_size < kKernelsLeastStackBytes) {
    return -ENOMEM;
  }
  if (mode != SS_DISABLE && disarms_itself(stack)) {
    return hand_over(ticks, stack);
  }
  // A signal may come at any point, and must not see one stack's address with another's size.
  ticks.program_stack.ss_size = 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  ticks.program_stack.ss_sp = mode == SS_DISABLE ? nullptr : stack.ss_sp;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  ticks.program_stack.ss_size = mode == SS_DISABLE ? 0 : stack.ss_size;
  return 0;
}

}  // namespace

bool take_alternate_stack(ThreadTicks& ticks) {
  const stack_t own{.ss_sp = pointer_to<void>(ticks.stack_base()), .ss_size = kAgentStackBytes};
  ticks.owns_alternate_stack = false;
  if (failed(system_call(SYS_sigaltstack, nullptr, &ticks.program_stack)) ||
      (has_program_stack(ticks) && disarms_itself(ticks.program_stack))) {
    return false;
  }
  ticks.owns_alternate_stack = !failed(system_call(SYS_sigaltstack, &own, nullptr));
  return ticks.owns_alternate_stack;
}

bool give_back_alternate_stack(ThreadTicks& ticks) {
  stack_t real{};
  if (failed(system_call(SYS_sigaltstack, nullptr, &real))) {
    return false;
  }
  ticks.program_stack.ss_flags = has_program_stack(ticks) ? 0 : SS_DISABLE;
  ticks.owns_alternate_stack = address_of(real.ss_sp) == ticks.stack_base() &&
                               failed(system_call(SYS_sigaltstack, &ticks.program_stack, nullptr));
  return !ticks.owns_alternate_stack;
}

bool is_on_program_stack(const ThreadTicks& ticks, std::uintptr_t stack_pointer) {
  return stack_pointer - address_of(ticks.program_stack.ss_sp) - 1 < ticks.program_stack.ss_size;
}

long exchange_program_stack(const stack_t* stack, stack_t* old) {
  ThreadTicks* const ticks = current_ticks();
  if (ticks == nullptr || !ticks->owns_alternate_stack ||
      (stack != nullptr && is_borrowing_memory())) {
    return channel::system_call_words(SYS_sigaltstack, reinterpret_cast<long>(stack),
                                      reinterpret_cast<long>(old));
  }
  const std::uintptr_t here = address_of(__builtin_frame_address(0));
  const bool is_in_use = has_program_stack(*ticks) &&
                         (is_on_program_stack(*ticks, here) || ticks->is_on_agent_stack(here));
  stack_t before = ticks->program_stack;
  before.ss_flags = has_program_stack(*ticks) ? (is_in_use ? SS_ONSTACK : 0) : SS_DISABLE;
  const long result = stack == nullptr ? 0 : is_in_use ? -EPERM : set_program_stack(*ticks, *stack);
  if (result == 0 && old != nullptr) {
    *old = before;
  }
  return result;
}

FrameMove move_signal_frame(std::uintptr_t frame, const ucontext_t& context) {
  const ThreadTicks* const ticks = current_ticks();
  // Anything else is a handler that another handler calls as a function.
  const bool is_kernels_frame = address_of(&context) == frame + sizeof(void*);
  if (ticks == nullptr || !is_kernels_frame || !ticks->is_on_agent_stack(frame)) {
    return {};
  }
  // A frame that is nested on the agent's stack stays: a tick would overwrite the one above it.
  const auto interrupted = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RSP]);
  const std::uintptr_t top =
      ticks->is_on_agent_stack(interrupted) ? 0 : rightful_top(*current_thread, interrupted);
  if (top == 0) {
    return {};
  }
  constexpr std::uintptr_t kRegisterAlignment = 64;
  const std::uintptr_t registers = address_of(context.uc_mcontext.fpregs);
  const std::size_t register_bytes = register_area_bytes(*context.uc_mcontext.fpregs);
  const std::uintptr_t moved_registers = (top - register_bytes) & ~(kRegisterAlignment - 1);
  const std::uintptr_t moved = moved_registers - (registers - frame);
  if (has_program_stack(*ticks) && !is_on_program_stack(*ticks, moved)) {
    return {.fits = false};
  }
  std::memcpy(pointer_to<void>(moved), pointer_to<void>(frame), registers + register_bytes - frame);
  pointer_to<ucontext_t>(moved + sizeof(void*))->uc_mcontext.fpregs =
      pointer_to<_libc_fpstate>(moved_registers);
  return {.distance = static_cast<std::ptrdiff_t>(moved - frame)};
}

}  // namespace memprof::agent::probing
