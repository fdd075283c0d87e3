#include "probing/signals/call_number.h"

#include <linux/futex.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "heap/stack_walk.h"
#include "loader/loaded_objects.h"
#include "probing/probing.h"
#include "probing/thread_ticks.h"
#include "runtime/own_stack.h"

namespace memprof::agent::probing {
namespace {

struct LibcWrapper {
  const char* name;
  long number;
};

// Each makes this one call and no other. sleep, usleep and their like go through them.
constexpr auto kLibcWrappers = std::to_array<LibcWrapper>({{"clock_nanosleep", SYS_clock_nanosleep},
                                                           {"epoll_wait", SYS_epoll_wait},
                                                           {"msgrcv", SYS_msgrcv},
                                                           {"pause", SYS_pause},
                                                           {"poll", SYS_poll},
                                                           {"ppoll", SYS_ppoll},
                                                           {"pselect", SYS_pselect6},
                                                           {"read", SYS_read},
                                                           {"select", SYS_pselect6},
                                                           {"sigsuspend", SYS_rt_sigsuspend}});

// Where a `mov $number, %eax` comes just before the instruction.
std::optional<long> number_in_code(std::uintptr_t ip) {
  constexpr std::uint8_t kMoveToEax = 0xb8;
  constexpr std::uintptr_t kBothInstructionsBytes = 7;
  const auto* const move = pointer_to<std::uint8_t>(ip - kBothInstructionsBytes);
  if (address_of(move) / kSmallestPageBytes != (ip - 1) / kSmallestPageBytes ||
      *move != kMoveToEax) {
    return std::nullopt;
  }
  std::uint32_t number = 0;
  std::memcpy(&number, move + 1, sizeof number);
  return number;
}

// libc exports no function that only waits on a futex. But each of its other calls that can sleep
// and has a sixth argument has a pointer for its second.
bool has_arguments_of_futex_wait(const ucontext_t& context) {
  return (register_of(context, REG_RSI) &
          ~std::uintptr_t{FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME}) == FUTEX_WAIT_BITSET &&
         static_cast<std::uint32_t>(register_of(context, REG_R9)) == FUTEX_BITSET_MATCH_ANY;
}

// From glibc 2.41, the calls that a thread can be cancelled in share one `syscall` instruction.
// How the number gets there depends on the version and the compiler, so it is told from the wrapper
// that called: that is the innermost function, or up to three helpers further out.
std::optional<long> number_from_libc_frames(const ucontext_t& context) {
  constexpr std::uint32_t kMostHelpers = 3;
  const std::uintptr_t ip = register_of(context, REG_RIP);
  const std::uintptr_t libc = tables_at(address_of(definition_in_libc("pause"))).eh_frame_hdr;
  if (libc == 0 || tables_at(ip - 1).eh_frame_hdr != libc) {
    return std::nullopt;
  }
  if (has_arguments_of_futex_wait(context)) {
    return SYS_futex;
  }
  heap::ReturnAddresses callers;
  const heap::FrameRegisters innermost{
      .pc = ip, .sp = register_of(context, REG_RSP), .fp = register_of(context, REG_RBP)};
  const std::uint32_t depth =
      std::min(heap::walk_stack(innermost, {}, callers).depth, kMostHelpers);
  const auto function_before = [&](std::uintptr_t address) {
    return unwind::search_header({plain_table_reader()}, libc, address - 1).start;
  };
  std::array<std::uintptr_t, kMostHelpers + 1> functions{function_before(ip)};
  for (std::uint32_t frame = 0; frame < depth; ++frame) {
    functions[frame + 1] = function_before(callers[frame]);
  }
  for (const LibcWrapper& wrapper : kLibcWrappers) {
    const std::uintptr_t start = address_of(definition_in_libc(wrapper.name));
    if (start != 0 && std::ranges::count(functions, start) != 0) {
      return wrapper.number;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<long> number_of_call(const ucontext_t& context) {
  constexpr std::uintptr_t kMostWrapperBytes = 64;
  const std::uintptr_t ip = register_of(context, REG_RIP);
  if (ip - call_in_flight.function < kMostWrapperBytes) {
    return call_in_flight.number;
  }
  std::optional<long> number = number_in_code(ip);
  if (!number) {
    on_own_stack([&] { number = number_from_libc_frames(context); });
  }
  return number;
}

}  // namespace memprof::agent::probing
