// Preloaded into a real program. At each tick it runs ahead, and then single-steps the program over
// the same instructions. It ends the program with its verdict, on standard error.

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include <Zydis/Zydis.h>

#include "harness.h"
#include "runahead/interpreter/interpreter.h"

namespace memprof::runahead {
namespace {

constexpr unsigned kStepsAhead = 1000;
constexpr std::uint64_t kLongestSteppedRepeat = 300;
constexpr std::uint64_t kVdsoBytes = 4 * kPageBytes;

// The state before an instruction, and the first accesses that the instruction makes.
struct Prediction {
  std::uint64_t ip;
  std::uint64_t registers[16];
  std::uint8_t unknown_bytes[16];
  std::uint64_t addresses[2];  // Of a load and of a store, or zero.
  bool is_tainted;
};

class StepCheck {
 public:
  void on(int signal, ucontext_t& context) {
    if (signal == SIGURG && position_ == count_) {
      predict(context);
      ++bursts_;
    } else if (signal == SIGURG) {
      return;
    }
    greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
    flags = check_next(context) ? flags | kTrapFlag : flags & ~kTrapFlag;
    if (steps_ >= wanted_steps_) {
      dprintf(STDERR_FILENO, "agreed: %u bursts, %u steps, %u addresses\n", bursts_, steps_,
              addresses_);
      _exit(0);
    }
  }

 private:
  static void see(void* self, AccessKind kind, std::uint64_t, std::uint64_t address, bool) {
    auto& check = *static_cast<StepCheck*>(self);
    std::uint64_t& slot =
        check.predictions_[check.count_ - 1].addresses[kind == AccessKind::kStore ? 1 : 0];
    slot = slot == 0 && kind != AccessKind::kPrefetch ? address : slot;
  }

  void predict(const ucontext_t& context) {
    interpreter_.start(environment_, context, {see, this});
    position_ = count_ = 0;
    // The vDSO's data moves on while the program is stepped.
    while (interpreter_.instructions < kStepsAhead &&
           interpreter_.ip - environment_.vdso_address >= kVdsoBytes) {
      if (count_ == 0 || predictions_[count_ - 1].ip != interpreter_.ip) {
        Prediction& next = predictions_[count_++] = {.ip = interpreter_.ip};
        std::copy_n(interpreter_.registers, 16, next.registers);
        std::copy_n(interpreter_.unknown_bytes, 16, next.unknown_bytes);
      }
      const bool goes_on = interpreter_.step();
      predictions_[count_ - 1].is_tainted = interpreter_.tainted;
      if (!goes_on) {
        break;
      }
    }
    interpreter_.finish();
  }

  [[noreturn]] void fail(const char* what, std::uint64_t predicted, std::uint64_t real) const {
    dprintf(STDERR_FILENO, "%s is %#" PRIx64 ", not %#" PRIx64 ", %u steps ahead, near `%s`\n",
            what, real, predicted, position_, instruction_.text);
    _exit(1);
  }

  // False when there is no more to check.
  bool check_next(ucontext_t& context) {
    const auto ip = static_cast<std::uint64_t>(context.uc_mcontext.gregs[REG_RIP]);
    if (position_ == count_ || (position_ > 0 && predictions_[position_ - 1].ip == ip)) {
      return position_ < count_;
    }
    const Prediction& prediction = predictions_[position_++];
    if (prediction.ip != ip) {
      fail("the ip", prediction.ip, ip);
    }
    for (unsigned number = 0; number < 16; ++number) {
      const auto real = static_cast<std::uint64_t>(register_in(context, number));
      if (prediction.unknown_bytes[number] == 0 && prediction.registers[number] != real) {
        fail("a register", prediction.registers[number], real);
      }
    }
    ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, ip, std::bit_cast<const void*>(ip),
                          kMaxInstructionBytes, &instruction_);
    const bool is_string = instruction_.info.meta.category == ZYDIS_CATEGORY_STRINGOP;
    if (position_ == count_ || (is_string && prediction.registers[kRcx] > kLongestSteppedRepeat)) {
      position_ = count_;
      return false;
    }
    check_access(context, prediction, false);
    check_access(context, prediction, true);
    ++steps_;
    return true;
  }

  std::uint64_t real_address(ucontext_t& context, const ZydisDecodedOperand& operand) const {
    ZydisRegisterContext values{};
    for (unsigned number = 0; number < 16; ++number) {
      values.values[ZYDIS_REGISTER_RAX + number] = values.values[ZYDIS_REGISTER_EAX + number] =
          static_cast<std::uint64_t>(register_in(context, number));
    }
    ZyanU64 address = 0;
    ZydisCalcAbsoluteAddressEx(&instruction_.info, &operand, instruction_.runtime_address, &values,
                               &address);
    const bool pushes = operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                        operand.mem.base == ZYDIS_REGISTER_RSP &&
                        operand.actions == ZYDIS_OPERAND_ACTION_WRITE;
    std::uint64_t segment = 0;
    if (operand.mem.segment == ZYDIS_REGISTER_FS) {
      asm("mov %%fs:0, %0" : "=r"(segment));
    }
    return segment + address - (pushes ? 8 : 0);
  }

  // No access may be invented, and none missed unless a mask, a count or an unknown explains it.
  void check_access(ucontext_t& context, const Prediction& prediction, bool is_store) {
    const ZydisDecodedInstruction& info = instruction_.info;
    const std::uint64_t predicted = prediction.addresses[is_store ? 1 : 0];
    const bool is_masked = info.avx.mask.mode > ZYDIS_MASK_MODE_DISABLED;
    const auto wanted = is_store ? ZYDIS_OPERAND_ACTION_MASK_WRITE : ZYDIS_OPERAND_ACTION_MASK_READ;
    std::uint64_t real = 0;
    for (const auto& operand : std::span(instruction_.operands, info.operand_count)) {
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
        return;
      }
      if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && (operand.actions & wanted) != 0) {
        real = real_address(context, operand);
        if (predicted - real < (is_masked ? operand.size / 8U : 1U)) {
          ++addresses_;
          return;
        }
      }
    }
    const bool may_have_none = is_masked || prediction.is_tainted ||
                               info.mnemonic == ZYDIS_MNEMONIC_NOP ||
                               info.meta.category == ZYDIS_CATEGORY_PREFETCH ||
                               info.meta.category == ZYDIS_CATEGORY_STRINGOP;
    // A bit test's register operand moves its address, and the value found has been compared.
    const bool is_bit_test = info.meta.category == ZYDIS_CATEGORY_BITBYTE && predicted != 0;
    if ((predicted != 0 || (real != 0 && !may_have_none)) && !is_bit_test) {
      fail("an address", predicted, real);
    }
  }

  Environment environment_ = plain_environment();
  Mapping machine_memory_{sizeof(Interpreter)};
  Interpreter& interpreter_ = *machine_memory_.data<Interpreter>();
  ZydisDisassembledInstruction instruction_{};
  Prediction predictions_[kStepsAhead]{};
  unsigned count_ = 0;
  unsigned position_ = 0;
  unsigned bursts_ = 0;
  unsigned steps_ = 0;
  unsigned addresses_ = 0;
  unsigned long wanted_steps_ = std::strtoul(std::getenv("STEP_CHECK_STEPS"), nullptr, 10);
};

[[gnu::constructor]] void begin_checking() {
  static auto* const check = new StepCheck;
  [[maybe_unused]] static const auto* const catcher = new SignalCatcher(
      {SIGTRAP, SIGURG}, [](int signal, ucontext_t& context) { check->on(signal, context); });
  sigevent event{.sigev_signo = SIGURG, .sigev_notify = SIGEV_SIGNAL};
  const itimerspec period{.it_interval = {.tv_nsec = 1'000'000},
                          .it_value = {.tv_nsec = 1'000'000}};
  timer_t timer{};
  timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
  timer_settime(timer, 0, &period, nullptr);
}

}  // namespace
}  // namespace memprof::runahead
