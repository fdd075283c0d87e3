#include "heap/unwinder.h"

#include <atomic>
#include <bit>
#include <cerrno>

#include "heap/frame_rule.h"
#include "heap/loaded_objects.h"
#include "system_call.h"

namespace memprof::agent::heap {
namespace {

constexpr std::uint64_t kOddMixer = 0x9e3779b97f4a7c15;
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
// Part of every key, so that changing it empties the cache.
constinit std::atomic<std::uint64_t> code_epoch = kOddMixer;

bool read_entry(const CachedRule& entry, std::uint64_t key, std::uint64_t& rule) {
  rule = entry.rule.load(std::memory_order_relaxed);
  return entry.check.load(std::memory_order_relaxed) == key + rule * kOddMixer;
}

[[gnu::noinline]] std::uint64_t learn_rule(RuleSet& set, std::uint64_t key, std::uintptr_t pc) {
  // A call can be its function's last instruction.
  const std::uint8_t* table = eh_frame_hdr_at(pc - 1);
  if (table == nullptr) {
    return 0;  // Not kept: a library may yet be loaded where this generated code is.
  }
  const auto rule = std::bit_cast<std::uint64_t>(read_frame_rule(table, pc - 1));
  set[1].check.store(set[0].check.load(std::memory_order_relaxed), std::memory_order_relaxed);
  set[1].rule.store(set[0].rule.load(std::memory_order_relaxed), std::memory_order_relaxed);
  set[0].check.store(key + rule * kOddMixer, std::memory_order_relaxed);
  set[0].rule.store(rule, std::memory_order_relaxed);
  return rule;
}

FrameRule rule_at(std::uintptr_t pc, std::uint64_t epoch) {
  RuleSet& set = rule_cache[(pc >> 2 ^ pc >> 15) % kRuleSets];
  std::uint64_t rule = 0;
  if (!read_entry(set[0], pc ^ epoch, rule) && !read_entry(set[1], pc ^ epoch, rule)) {
    rule = learn_rule(set, pc ^ epoch, pc);
  }
  return std::bit_cast<FrameRule>(rule);
}

// Reads words above the innermost frame. On the thread's own stack a comparison makes that safe.
// On a coroutine's or a signal's, the kernel is asked about each page.
class StackReader {
 public:
  StackReader(std::uintptr_t sp, StackBounds bounds)
      : may_ask_(sp < bounds.low || sp >= bounds.high),
        start_(sp),
        end_(may_ask_ ? (sp | (kSmallestPage - 1)) + 1 : bounds.high) {}

  // Zero if it cannot be read. Addresses are multiples of kWord.
  std::uintptr_t read(std::uintptr_t address) {
    if (address - start_ >= end_ - start_) [[unlikely]] {
      if (!may_ask_ || !is_readable(address)) {
        return 0;
      }
      start_ = address & ~(kSmallestPage - 1);
      end_ = start_ + kSmallestPage;
    }
    return *reinterpret_cast<const std::uintptr_t*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  static constexpr std::uintptr_t kSmallestPage = 4096;

  // The kernel copies the new mask in before it finds that the operation is not valid.
  [[gnu::noinline]] static bool is_readable(std::uintptr_t address) {
    return system_call(SYS_rt_sigprocmask, -1, address, nullptr, kWord) == -EINVAL;
  }

  bool may_ask_;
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

}  // namespace

void unwind(const FrameRegisters& frame, StackBounds bounds, CallStack& stack) {
  auto [pc, sp, fp] = frame;
  StackReader memory(sp, bounds);
  const std::uint64_t epoch = code_epoch.load(std::memory_order_relaxed);
  std::uint64_t hash = epoch;
  std::size_t depth = 0;
  while (depth < stack.return_addresses.size()) {
    const FrameRule rule = rule_at(pc, epoch);
    std::uintptr_t cfa = words_from(sp, rule.cfa);
    if (rule.base != FrameRule::kStackPointer) {
      if (rule.base == FrameRule::kNone || fp % kWord != 0) {
        break;
      }
      cfa = words_from(fp, rule.cfa);
      cfa = rule.base == FrameRule::kRealigned ? memory.read(cfa) & ~(kWord - 1) : cfa;
    }
    pc = cfa > sp ? without_signature(memory.read(words_from(cfa, rule.return_address))) : 0;
    if (pc == 0) {
      break;
    }
    if (rule.frame_pointer_is == FrameRule::kFromCfa) {
      fp = memory.read(words_from(cfa, rule.frame_pointer));
    } else if (rule.frame_pointer_is != FrameRule::kUnchanged) {
      fp = rule.frame_pointer_is == FrameRule::kLost || fp % kWord != 0 ? 0 : memory.read(fp);
    }
    sp = cfa;
    stack.return_addresses[depth++] = pc;
    hash = (hash ^ pc) * kOddMixer;
    hash ^= hash >> 32;
  }
  stack.depth = depth;
  stack.hash = hash;
}

void forget_frame_rules() { code_epoch.fetch_add(kOddMixer); }

}  // namespace memprof::agent::heap
