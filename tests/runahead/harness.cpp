#include "harness.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include <Zydis/Zydis.h>

#include "memprof/runahead/guarded.h"

namespace memprof::runahead {
namespace {

constexpr std::size_t kSignalStackBytes = 512 * 1024;

SignalCatcher::Handler current_handler = nullptr;
bool handles_faults = false;

void dispatch(int signal, siginfo_t* /*info*/, void* raw_context) {
  ucontext_t& context = *static_cast<ucontext_t*>(raw_context);
  const bool is_fault = signal == SIGSEGV || signal == SIGBUS;
  if (is_fault && resume_after_fault(context)) {
    return;
  }
  if (is_fault && !handles_faults) {
    std::abort();
  }
  current_handler(signal, context);
}

}  // namespace

Environment plain_environment() {
  constexpr std::uint32_t kForever = 1'000'000'000;
  return {.calibration = {.levels = {{kForever, kForever, kForever, kForever, kForever}},
                          .cycles_per_microsecond = kForever,
                          .cpu = read_cpu_features()},
          .zydis = {reinterpret_cast<void*>(&ZydisGetVersion),
                    reinterpret_cast<void*>(&ZydisDecoderInit),
                    reinterpret_cast<void*>(&ZydisDecoderDecodeFull)},
          .may_read = [](void*, std::uint64_t) { return true; },
          .vdso_address = getauxval(AT_SYSINFO_EHDR)};
}

Mapping::Mapping(std::size_t size, int extra_flags) : size_(size) {
  void* whole = mmap(nullptr, size + 2 * kPageBytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | extra_flags, -1, 0);
  start_ = static_cast<char*>(whole) + kPageBytes;
  if (whole == MAP_FAILED || mprotect(start_, size, PROT_READ | PROT_WRITE) != 0) {
    std::abort();
  }
}

Mapping::~Mapping() { munmap(data() - kPageBytes, size_ + 2 * kPageBytes); }

SignalCatcher::SignalCatcher(std::initializer_list<int> signals, Handler handler)
    : stack_(kSignalStackBytes) {
  current_handler = handler;
  handles_faults = std::ranges::count(signals, SIGSEGV) != 0;
  const stack_t stack{.ss_sp = stack_.data(), .ss_size = kSignalStackBytes};
  sigaltstack(&stack, &old_stack_);
  struct sigaction action{};
  action.sa_sigaction = dispatch;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
  sigaddset(&action.sa_mask, SIGURG);
  for (const auto& group : {signals, {SIGSEGV, SIGBUS}}) {
    for (const int signal : group) {
      sigaction(signal, &action, &old_actions_.emplace_back(signal, action).second);
    }
  }
}

SignalCatcher::~SignalCatcher() {
  for (; !old_actions_.empty(); old_actions_.pop_back()) {
    sigaction(old_actions_.back().first, &old_actions_.back().second, nullptr);
  }
  sigaltstack(&old_stack_, nullptr);
}

greg_t& register_in(ucontext_t& context, unsigned number) {
  constexpr int kFirstEight[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX,
                                 REG_RSP, REG_RBP, REG_RSI, REG_RDI};
  return context.uc_mcontext
      .gregs[number < 8 ? kFirstEight[number] : REG_R8 + static_cast<int>(number) - 8];
}

}  // namespace memprof::runahead
