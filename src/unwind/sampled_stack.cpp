#include "memprof/unwind/sampled_stack.h"

#include <algorithm>
#include <array>
#include <bit>

#include "memprof/unwind/walk.h"

namespace memprof::unwind {
namespace {

// Nothing if one that every walk needs was not sampled.
std::optional<Registers> sampled_registers(Architecture architecture, std::uint64_t mask,
                                           Bytes values) {
  // By bit: ax bx cx dx si di bp sp ip, then the flags and segments, then r8 to r15.
  constexpr std::uint8_t kOther = UINT8_MAX;
  constexpr std::array<std::uint8_t, 24> kX86Numbers{
      0,      3,      2,      1,      4, 5, 6,  7,  16, kOther, kOther, kOther,
      kOther, kOther, kOther, kOther, 8, 9, 10, 11, 12, 13,     14,     15};
  Registers registers{};
  for (ByteCursor cursor(values); mask != 0; mask &= mask - 1) {
    const auto bit = static_cast<std::size_t>(std::countr_zero(mask));
    const auto value = cursor.read<std::uint64_t>();
    const std::size_t number = architecture == kArm64     ? bit
                               : bit < kX86Numbers.size() ? kX86Numbers.at(bit)
                                                          : kOther;
    if (number < registers.size()) {
      registers.at(number) = value;
    }
  }
  const Frame frame = frame_of(architecture, registers);
  return frame.pc != 0 && frame.sp != 0 ? std::optional(registers) : std::nullopt;
}

// The top of a thread's stack, as the kernel copied it.
class CopiedStack : public PlainStack<CopiedStack> {
 public:
  CopiedStack(std::uint64_t sp, Bytes bytes, const RuleAt& rule_at)
      : sp_(sp), bytes_(bytes), rule_at_(rule_at) {}

  FrameRule rule_at(std::uint64_t address) const { return rule_at_(address); }
  bool has_failed() const { return has_failed_; }
  bool holds(std::uint64_t address) const {
    return address - sp_ < bytes_.size() && bytes_.size() - (address - sp_) >= kWordBytes;
  }

  std::uint64_t read(std::uint64_t address) {
    has_failed_ |= !holds(address);
    return holds(address) ? load<std::uint64_t>(&bytes_[address - sp_]) : 0;
  }

 private:
  std::uint64_t sp_;
  Bytes bytes_;
  const RuleAt& rule_at_;
  bool has_failed_ = false;
};

struct Unwound {
  std::uint64_t ip = 0;
  std::array<std::uint64_t, kMaxCallers + 1> room{};
  std::size_t count = 0;
  // A walk from the wrong instruction soon meets a word that is no address of code.
  enum class Support : std::uint8_t { kNone, kSomeCallers, kWhole } support = Support::kNone;

  std::span<const std::uint64_t> callers() const { return std::span(room).first(count); }
  bool add(std::uint64_t caller) {
    if (count == kMaxCallers) {
      return false;
    }
    room.at(count++) = caller;
    return true;
  }
  void cut() { room.at(count++) = kCut; }
  void disbelieve() {
    count = 0;
    cut();
  }
};

// The kernel follows frame pointers past the end of the copy. `by_kernel` is what it found from the
// record at `first`, and this gives the part from that at `wanted`, if it came there.
Bytes kernels_callers_from(CopiedStack& stack, std::uint64_t first, std::uint64_t wanted,
                           Bytes by_kernel) {
  for (std::uint64_t record = first; record != wanted; record = stack.read(record)) {
    if (by_kernel.empty() || !stack.holds(record) ||
        stack.read(record + kWordBytes) != load<std::uint64_t>(by_kernel.data())) {
      return {};
    }
    by_kernel = by_kernel.subspan(kWordBytes);
  }
  return by_kernel;
}

Unwound unwind_from(Architecture architecture, const Registers& registers, CopiedStack stack,
                    Bytes by_kernel) {
  const Frame first = frame_of(architecture, registers);
  Unwound found{.ip = first.pc};
  Walk walk(architecture, registers, stack);
  const Ending ending =
      walk.run([&](std::uint64_t caller, std::uint64_t /*sp*/) { return found.add(caller); });
  found.support = ending == Ending::kOutermost ? Unwound::Support::kWhole
                  : found.count >= 2           ? Unwound::Support::kSomeCallers
                                               : Unwound::Support::kNone;
  if (is_whole(ending)) {
    return found;
  }
  ByteCursor rest(stack.has_failed()
                      ? kernels_callers_from(stack, first.fp, walk.frame().fp, by_kernel)
                      : Bytes());
  while (!rest.rest().empty() && found.add(rest.read<std::uint64_t>() | kGuessed)) {
  }
  found.cut();
  return found;
}

// Where the kernel's frames end.
std::size_t user_part_of(Bytes chain) {
  std::size_t offset = 0;
  while (offset < chain.size() && load<std::uint64_t>(&chain[offset]) != abi::kContextUser &&
         load<std::uint64_t>(&chain[offset]) != abi::kContextUserDeferred) {
    offset += kWordBytes;
  }
  return offset;
}

}  // namespace

std::optional<Architecture> architecture_named(std::string_view machine) {
  return machine == "x86_64"                          ? std::optional(kX86)
         : machine == "aarch64" || machine == "arm64" ? std::optional(kArm64)
                                                      : std::nullopt;
}

void put_user_chain(ByteBuffer& out, std::uint64_t ip, std::span<const std::uint64_t> callers) {
  out.put(abi::kContextUser);
  out.put(ip);
  bool guesses = true;
  for (const std::uint64_t caller : callers) {
    if (caller != kCut && guesses != ((caller & kGuessed) != 0)) {
      out.put(abi::kContextUser);
      guesses = !guesses;
    }
    out.put(caller & ~kGuessed);
  }
}

// PEBS and IBS put the sampled instruction in the registers, but the stack pointer there may be
// that of a later interrupt: it depends on the driver and its version. The kernel's own chain
// starts at that interrupt. So both starts are tried, and the stack has to bear one out.
Bytes unwind_sample(Architecture architecture, const abi::EventAttr& attr,
                    const abi::Sample& sample, const RuleAt& rule_at, ByteBuffer& storage) {
  auto registers = sampled_registers(architecture, attr.sample_regs_user, sample.user_regs);
  if (sample.regs_abi != abi::kRegsAbi64 || !registers || sample.user_stack.empty()) {
    return sample.callchain;
  }
  const std::size_t kernel_bytes = user_part_of(sample.callchain);
  ByteCursor by_kernel(sample.callchain.subspan(kernel_bytes));
  const bool has_user_part = by_kernel.read<std::uint64_t>() == abi::kContextUser;
  const std::uint64_t interrupted_at = has_user_part ? by_kernel.read<std::uint64_t>() : 0;
  const CopiedStack stack((*registers)[architecture.stack_pointer], sample.user_stack, rule_at);
  const auto unwind = [&] {
    return unwind_from(architecture, *registers, stack, has_user_part ? by_kernel.rest() : Bytes());
  };

  Unwound found = unwind();
  if (interrupted_at != 0 && interrupted_at != found.ip) {
    (*registers)[architecture.program_counter] = interrupted_at;
    const Unwound late = unwind();
    if (late.support > found.support) {
      found = late;
    } else if (late.support == found.support &&
               !std::ranges::equal(late.callers(), found.callers())) {
      found.disbelieve();
    }
  } else if (interrupted_at == 0 && attr.precise_ip != 0 &&
             found.support == Unwound::Support::kNone) {
    found.disbelieve();
  }
  storage.clear();
  storage.append(sample.callchain.first(kernel_bytes));
  put_user_chain(storage, found.ip, found.callers());
  return storage.bytes();
}

}  // namespace memprof::unwind
