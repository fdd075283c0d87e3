#include "probing/signals/alternate_stack.h"

#include <cerrno>

#include "lifecycle.h"
#include "probing/ticks.h"
#include "session.h"

namespace memprof::agent::probing {
namespace {

constexpr unsigned kAutoDisarm = 1U << 31;
constexpr std::size_t kKernelsLeastStackBytes = 2048;

bool disarms_itself(const stack_t& stack) {
  return (static_cast<unsigned>(stack.ss_flags) & kAutoDisarm) != 0;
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

bool take_alternate_stack(ThreadState& thread) {
  ThreadTicks& ticks = *thread.ticks;
  const stack_t own{.ss_sp = pointer_to<void>(alternate_stack_base(thread)),
                    .ss_size = kGuestStackBytes + kOwnStackBytes};
  ticks.owns_alternate_stack = false;
  if (failed(system_call(SYS_sigaltstack, nullptr, &ticks.program_stack)) ||
      (has_program_stack(ticks) && disarms_itself(ticks.program_stack))) {
    return false;
  }
  ticks.owns_alternate_stack = !failed(system_call(SYS_sigaltstack, &own, nullptr));
  return ticks.owns_alternate_stack;
}

bool give_back_alternate_stack(ThreadState& thread) {
  ThreadTicks& ticks = *thread.ticks;
  stack_t real{};
  if (failed(system_call(SYS_sigaltstack, nullptr, &real))) {
    return false;
  }
  ticks.program_stack.ss_flags = has_program_stack(ticks) ? 0 : SS_DISABLE;
  ticks.owns_alternate_stack = address_of(real.ss_sp) == alternate_stack_base(thread) &&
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
    return program_call(SYS_sigaltstack, stack, old);
  }
  if (stack != nullptr && !kernel_can_read(stack, sizeof *stack)) {
    return -EFAULT;
  }
  const std::uintptr_t here = address_of(__builtin_frame_address(0));
  const bool is_in_use = has_program_stack(*ticks) && is_on_program_stack(*ticks, here);
  stack_t before = ticks->program_stack;
  before.ss_flags = has_program_stack(*ticks) ? (is_in_use ? SS_ONSTACK : 0) : SS_DISABLE;
  const long result = stack == nullptr ? 0 : is_in_use ? -EPERM : set_program_stack(*ticks, *stack);
  if (result == 0 && old != nullptr) {
    if (system_call(SYS_sigaltstack, nullptr, old) == -EFAULT) {
      return -EFAULT;
    }
    *old = before;
  }
  return result;
}

}  // namespace memprof::agent::probing
