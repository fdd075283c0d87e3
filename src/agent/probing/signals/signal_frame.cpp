#include "probing/signals/signal_frame.h"

#include <cstring>

#include "memprof/runahead/guarded.h"
#include "probing/signals/alternate_stack.h"

namespace memprof::agent::probing {
namespace {

// From low to high, a frame has the return address, the kernel's ucontext (which ends with one word
// of the mask), the siginfo, padding, and the extended registers.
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

}  // namespace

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

// The kernel ignores a stack that is too small, and leaves the thread's as it is.
void forget_alternate_stack(const ThreadState& thread, ucontext_t& context) {
  if (address_of(context.uc_stack.ss_sp) == alternate_stack_base(thread)) {
    context.uc_stack = {};
  }
}

}  // namespace memprof::agent::probing
