#include "heap/stack_walk.h"

#include <algorithm>
#include <atomic>

#include "runtime/system_call.h"

namespace memprof::agent::heap {
namespace {

constexpr std::uintptr_t kWord = sizeof(std::uintptr_t);

constexpr std::size_t kShortStackFrames = 16;
constinit std::atomic<bool> has_short_stacks = false;

// Reads words above the innermost frame. On the thread's own stack a comparison makes that safe.
// On a coroutine's or a signal's, the kernel is asked about each page, if a filter allows that.
class StackMemory {
 public:
  StackMemory(std::uintptr_t sp, StackBounds bounds)
      : may_ask_(sp < bounds.low || sp >= bounds.high),
        start_(sp),
        end_(may_ask_ ? (sp | (kSmallestPageBytes - 1)) + 1 : bounds.high) {}

  bool kept_to_own_stack() const { return !may_ask_ && !has_strayed_; }

  // Zero if it cannot be read. Addresses are multiples of kWord.
  std::uintptr_t read(std::uintptr_t address) {
    if (address - start_ >= end_ - start_) [[unlikely]] {
      has_strayed_ = true;
      if (!may_ask_ || !is_readable(address)) {
        return 0;
      }
      start_ = address & ~(kSmallestPageBytes - 1);
      end_ = start_ + kSmallestPageBytes;
    }
    return *reinterpret_cast<const std::uintptr_t*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  [[gnu::noinline]] static bool is_readable(std::uintptr_t address) {
    return may_call(SYS_rt_sigprocmask) && kernel_can_read(pointer_to<void>(address), kWord);
  }

  bool may_ask_;
  bool has_strayed_ = false;
  std::uintptr_t start_;
  std::uintptr_t end_;
};

std::uintptr_t without_signature(std::uintptr_t return_address) {
#if defined(__aarch64__)
  register std::uintptr_t link asm("x30") = return_address;
  asm("hint #7" : "+r"(link));  // XPACLRI, which does nothing without pointer authentication
  return link;
#else
  return return_address;
#endif
}

// Notes the words that a walk depends on. A saved frame pointer is one only once it is used, since
// most code keeps any value in that register.
class NotedStack {
 public:
  NotedStack(StackMemory& memory, WalkMemo* memo) : memory_(memory), memo_(memo) {}

  std::uintptr_t read(std::uintptr_t address) {
    const std::uintptr_t value = memory_.read(address);
    note(address, value);
    return value;
  }

  std::uintptr_t read_frame_pointer(std::uintptr_t address) {
    frame_pointer_source_ = address;
    return address != kKnown ? memory_.read(address) : 0;
  }

  void uses_frame_pointer(std::uintptr_t value) {
    if (memo_ != nullptr && frame_pointer_source_ == kFromStart) {
      memo_->uses_frame_pointer = true;
    } else if (frame_pointer_source_ != kKnown) {
      note(frame_pointer_source_, value);
    }
    frame_pointer_source_ = kKnown;
  }

 private:
  static constexpr std::uintptr_t kKnown = 0;
  static constexpr std::uintptr_t kFromStart = 1;

  void note(std::uintptr_t address, std::uintptr_t value) {
    if (memo_ != nullptr && memo_->count++ < WalkMemo::kMostWords) {
      memo_->words[memo_->count - 1] = {address, value};
    }
  }

  StackMemory& memory_;
  WalkMemo* memo_;
  std::uintptr_t frame_pointer_source_ = kFromStart;
};

// With `addresses` it learns the rules that it lacks. Without, it fills in `memo`.
[[gnu::always_inline]] inline StackSummary walk(FrameRegisters frame, StackMemory& memory,
                                                std::uint64_t epoch, ReturnAddresses* addresses,
                                                WalkMemo* memo) {
  NotedStack stack(memory, memo);
  const FrameRules rules(epoch);
  std::uint64_t hash = epoch;
  std::uint32_t depth = 0;
  const bool is_brief = has_short_stacks.load(kRelaxed);
  std::array<std::uint32_t, kShortStackFrames> seen;
  while (depth < (is_brief ? kShortStackFrames : channel::kDeepestStack)) {
    // A call can be its function's last instruction.
    unwind::FrameRule rule;
    if (!rules.find(frame.pc - 1, rule)) [[unlikely]] {
      if (addresses == nullptr) {
        return {};
      }
      rule = rules.learn(frame.pc - 1, plain_table_reader());
    }
    if (!unwind::step(kOwnRegisters, rule, nullptr, stack, frame)) {
      break;
    }
    frame.pc = without_signature(frame.pc);
    const auto low_bits = static_cast<std::uint32_t>(frame.pc);
    if (frame.pc == 0 ||
        (is_brief && std::count(seen.begin(), seen.begin() + depth, low_bits) != 0)) {
      break;
    }
    seen[depth % seen.size()] = low_bits;
    if (addresses != nullptr) {
      (*addresses)[depth] = frame.pc;
    }
    ++depth;
    hash = mix_hash(hash, frame.pc);
  }
  return {.hash = hash | 1, .depth = depth};
}

[[gnu::noinline]] StackSummary walk_and_remember(const FrameRegisters& frame, StackBounds bounds,
                                                 std::uint64_t epoch, WalkMemo& memo) {
  StackMemory memory(frame.sp, bounds);
  memo.note = 0;
  memo.epoch = 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  memo.start = frame;
  memo.uses_frame_pointer = false;
  memo.count = 0;
  memo.summary = walk(frame, memory, epoch, nullptr, &memo);
  // Only the thread's own stack is sure to be there next time.
  if (memo.summary.hash != 0 && memo.count <= WalkMemo::kMostWords && memory.kept_to_own_stack()) {
    memo.epoch = epoch;
  }
  return memo.summary;
}

}  // namespace

StackSummary walk_stack(const FrameRegisters& frame, StackBounds bounds,
                        ReturnAddresses& addresses) {
  StackMemory memory(frame.sp, bounds);
  return walk(frame, memory, code_epoch.load(kRelaxed), &addresses, nullptr);
}

StackSummary summarize_known_stack(const FrameRegisters& frame, StackBounds bounds,
                                   WalkMemo& memo) {
  return memo.holds_for(frame, memo.count)
             ? StackSummary{memo.summary.hash, memo.summary.depth, true}
             : walk_and_remember(frame, bounds, code_epoch.load(kRelaxed), memo);
}

void shorten_stacks() {
  if (!has_short_stacks.exchange(true)) {
    forget_frame_rules();  // and with them what the memos hold
  }
}

}  // namespace memprof::agent::heap
