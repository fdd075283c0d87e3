#pragma once

#include <algorithm>
#include <vector>

#include <gtest/gtest.h>

#include "harness.h"

// Declares a piece of code for a burst to run ahead of. It is never really run.
#define SNIPPET(name, code)                                      \
  asm(".pushsection .text\n" #name ": " code "\n.popsection\n"); \
  extern "C" [[gnu::visibility("hidden")]] const char name[]  // NOLINT(bugprone-macro-parentheses)

namespace memprof::runahead {

class BurstFixture : public testing::Test {
 protected:
  // As if a thread had been interrupted at `code`, with these in RDI, RSI and RDX.
  Burst run(const void* code, std::uint64_t rdi = 0, std::uint64_t rsi = 0, std::uint64_t rdx = 0) {
    ucontext_t context{};
    _libc_fpstate floats{.cwd = 0x37f, .mxcsr = 0x1f80};
    context.uc_mcontext.fpregs = &floats;
    greg_t* registers = context.uc_mcontext.gregs;
    registers[REG_CSGSFS] = 0x33;
    registers[REG_RIP] = reinterpret_cast<greg_t>(code);
    registers[REG_RSP] = static_cast<greg_t>(stack_pointer());
    registers[REG_RDI] = static_cast<greg_t>(rdi);
    registers[REG_RSI] = static_cast<greg_t>(rsi);
    registers[REG_RDX] = static_cast<greg_t>(rdx);
    return run_burst(environment, *workspace_.data<Workspace>(), context, is_preempted);
  }

  // The accesses of many such bursts.
  std::vector<PickedAccess> collect(int bursts, const void* code, std::uint64_t rdi = 0,
                                    std::uint64_t rsi = 0, std::uint64_t rdx = 0) {
    std::vector<PickedAccess> accesses;
    for (int i = 0; i < bursts; ++i) {
      std::ranges::copy(run(code, rdi, rsi, rdx).accesses, std::back_inserter(accesses));
    }
    return accesses;
  }

  // The next burst is a thread's first: no line recurs.
  void forget_earlier_bursts() { std::fill_n(workspace_.data(), kWorkspaceBytes, 0); }

  std::uint64_t stack_pointer() const { return stack_.address() + kStackSize / 2; }

  Environment environment = plain_environment();
  bool is_preempted = false;

 private:
  static constexpr std::size_t kStackSize = 64 * 1024;

  Mapping workspace_{kWorkspaceBytes};
  Mapping stack_{kStackSize};
  SignalCatcher catcher_{{}, nullptr};
};

template <typename Predicate>
double share_of(std::span<const PickedAccess> accesses, Predicate predicate) {
  return static_cast<double>(std::ranges::count_if(accesses, predicate)) /
         static_cast<double>(accesses.size());
}

inline double share_at(std::span<const PickedAccess> accesses, TimedLevel level) {
  return share_of(accesses, [&](const PickedAccess& access) { return access.level == level; });
}

}  // namespace memprof::runahead
