#include "heap/unwinding/unwinder.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "heap/unwinding/frame_rule.h"
#include "loader/loaded_objects.h"
#include "runtime/system_call.h"

namespace memprof::agent::heap {
namespace {

constexpr std::uintptr_t kWord = sizeof(std::uintptr_t);

// Threads share the cache without a lock. `check` is made from both the key and the rule, so an
// entry that two writers have torn matches nothing.
struct CachedRule {
  std::atomic<std::uint64_t> check;
  std::atomic<std::uint64_t> rule;
};

constexpr std::size_t kRuleSets = 8192;
using RuleSet = std::array<CachedRule, 2>;

alignas(64) constinit std::array<RuleSet, kRuleSets> rule_cache{};

// Each page of the cache costs two faults, which a brief process would notice. So it starts small.
constexpr std::size_t kFirstRuleSets = 128;
constinit std::atomic<std::size_t> rule_set_mask = kFirstRuleSets - 1;
constinit std::atomic<std::size_t> rules_learnt = 0;

constexpr std::size_t kShortStackFrames = 16;
constinit std::atomic<bool> has_short_stacks = false;

bool read_entry(const CachedRule& entry, std::uint64_t key, std::uint64_t& rule) {
  rule = entry.rule.load(kRelaxed);
  return entry.check.load(kRelaxed) == key + rule * kHashMultiplier;
}

[[gnu::noinline]] std::uint64_t learn_rule(RuleSet& set, std::uint64_t key, std::uintptr_t pc) {
  // A call can be its function's last instruction.
  const std::uint8_t* table = eh_frame_hdr_at(pc - 1);
  if (table == nullptr) {
    return 0;  // Not kept: a library may yet be loaded where this generated code is.
  }
  if (++rules_learnt == 4 * kFirstRuleSets) {
    rule_set_mask = kRuleSets - 1;
  }
  const auto rule = std::bit_cast<std::uint64_t>(read_frame_rule(table, pc - 1));
  set[1].check.store(set[0].check.load(kRelaxed), kRelaxed);
  set[1].rule.store(set[0].rule.load(kRelaxed), kRelaxed);
  set[0].check.store(key + rule * kHashMultiplier, kRelaxed);
  set[0].rule.store(rule, kRelaxed);
  return rule;
}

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

std::uintptr_t words_from(std::uintptr_t address, std::int64_t words) {
  return address + static_cast<std::uintptr_t>(words) * kWord;
}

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
class MemoWriter {
 public:
  explicit MemoWriter(WalkMemo* memo) : memo_(memo) {}

  void note(std::uintptr_t address, std::uintptr_t value) {
    if (memo_ != nullptr && memo_->count++ < WalkMemo::kMostWords) {
      memo_->words[memo_->count - 1] = {address, value};
    }
  }

  void frame_pointer_is_from(std::uintptr_t address) { frame_pointer_source_ = address; }

  void use_frame_pointer(std::uintptr_t value) {
    if (memo_ != nullptr && frame_pointer_source_ == kFromStart) {
      memo_->uses_frame_pointer = true;
    } else if (frame_pointer_source_ != kKnown) {
      note(frame_pointer_source_, value);
    }
    frame_pointer_source_ = kKnown;
  }

  static constexpr std::uintptr_t kKnown = 0;

 private:
  static constexpr std::uintptr_t kFromStart = 1;

  WalkMemo* memo_;
  std::uintptr_t frame_pointer_source_ = kFromStart;
};

// With `addresses` it learns the rules that it lacks. Without, it fills in `memo`.
[[gnu::always_inline]] inline StackSummary walk(const FrameRegisters& frame, StackMemory& memory,
                                                std::uint64_t epoch, ReturnAddresses* addresses,
                                                WalkMemo* memo) {
  auto [pc, sp, fp] = frame;
  MemoWriter writer(memo);
  const auto read = [&](std::uintptr_t address) {
    const std::uintptr_t value = memory.read(address);
    writer.note(address, value);
    return value;
  };
  std::uint64_t hash = epoch;
  std::uint32_t depth = 0;
  const bool is_brief = has_short_stacks.load(kRelaxed);
  const std::size_t mask = rule_set_mask.load(kRelaxed);
  std::array<std::uint32_t, kShortStackFrames> seen;
  while (depth < (is_brief ? kShortStackFrames : channel::kDeepestStack)) {
    RuleSet& set = rule_cache[(pc >> 2 ^ pc >> 15) & mask];
    std::uint64_t word = 0;
    if (!read_entry(set[0], pc ^ epoch, word) && !read_entry(set[1], pc ^ epoch, word))
        [[unlikely]] {
      if (addresses == nullptr) {
        return {};
      }
      word = learn_rule(set, pc ^ epoch, pc);
    }
    const auto rule = std::bit_cast<FrameRule>(word);
    if (rule.base == FrameRule::kNone) {
      break;
    }
    std::uintptr_t cfa = words_from(sp, rule.cfa);
    if (rule.base != FrameRule::kStackPointer) {
      writer.use_frame_pointer(fp);
      if (fp % kWord != 0) {
        break;
      }
      cfa = words_from(fp, rule.cfa);
      cfa = rule.base == FrameRule::kRealigned ? read(cfa) & ~(kWord - 1) : cfa;
    }
    pc = cfa > sp ? without_signature(read(words_from(cfa, rule.return_address))) : 0;
    if (pc == 0 || (is_brief && std::count(seen.begin(), seen.begin() + depth,
                                           static_cast<std::uint32_t>(pc)) != 0)) {
      break;
    }
    seen[depth % seen.size()] = static_cast<std::uint32_t>(pc);
    if (rule.frame_pointer_is != FrameRule::kUnchanged) {
      std::uintptr_t source = words_from(cfa, rule.frame_pointer);
      if (rule.frame_pointer_is != FrameRule::kFromCfa) {
        writer.use_frame_pointer(fp);
        source =
            rule.frame_pointer_is == FrameRule::kLost || fp % kWord != 0 ? MemoWriter::kKnown : fp;
      }
      fp = source != MemoWriter::kKnown ? memory.read(source) : 0;
      writer.frame_pointer_is_from(source);
    }
    sp = cfa;
    if (addresses != nullptr) {
      (*addresses)[depth] = pc;
    }
    ++depth;
    hash = mix_hash(hash, pc);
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

// Part of every key, so that changing it empties the cache.
constinit std::atomic<std::uint64_t> code_epoch = kHashMultiplier;

StackSummary unwind(const FrameRegisters& frame, StackBounds bounds, ReturnAddresses& addresses) {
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

void forget_frame_rules() { code_epoch.fetch_add(kHashMultiplier); }

}  // namespace memprof::agent::heap
