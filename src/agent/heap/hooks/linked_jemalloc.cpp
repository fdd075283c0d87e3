#include "heap/hooks/linked_jemalloc.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <string_view>
#include <utility>

#include "heap/hooks/hook.h"
#include "loader/program_symbols.h"
#include "session.h"

namespace memprof::agent::heap {
namespace {

using abi::HeapCall;
using Mallctl = int(const char*, void*, std::size_t*, void*, std::size_t);

// jemalloc's numbers for the function that allocated.
enum JemallocCall : int {
  kMalloc,
  kPosixMemalign,
  kAlignedAlloc,
  kCalloc,
  kMemalign,
  kValloc,
  // After 5.3.0, pvalloc has this number, and the rest have the next ones.
  kMallocx,
  kRealloc,
  kRallocx,
};

constinit Mallctl* mallctl = nullptr;
constinit bool has_numbers_of_5_3 = false;
constinit void* hooks_handle = nullptr;

// Hooks put jemalloc on its slow path for every call, which the budget of budget.h cannot save.
constexpr std::uint64_t kNsPerAllocation = 70;
constexpr std::uint64_t kNsAllowedAtFirst = 250'000'000;
constexpr std::uint64_t kCpuTimePerNsAllowed = 20;
constexpr std::uint32_t kAllocationsPerCheck = 4096;

constinit std::atomic<std::uint64_t> spent_ns = 0;
constinit thread_local std::uint32_t allocations_unchecked = 0;

// jemalloc holds no lock while it calls a hook for malloc, so that may remove the hooks.
[[gnu::noinline]] void unhook_if_too_costly() {
  spent_ns += kNsPerAllocation * std::exchange(allocations_unchecked, 0);
  timespec time{};
  if (spent_ns <= kNsAllowedAtFirst || session().settings.all_allocations ||
      failed(system_call(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &time))) {
    return;
  }
  const auto cpu_ns = static_cast<std::uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
  static constinit std::atomic<bool> is_unhooked = false;
  if (spent_ns > kNsAllowedAtFirst + cpu_ns / kCpuTimePerNsAllowed && !is_unhooked.exchange(true)) {
    give_way_to_own_allocator();
    mallctl("experimental.hooks.remove", nullptr, nullptr, static_cast<void*>(&hooks_handle),
            sizeof hooks_handle);
  }
}

[[gnu::always_inline]] inline void note_block(HeapCall call, void* block, std::size_t size,
                                              std::size_t element_size = 0) {
  hook_allocation(call, size, element_size, [&] { return block; });
}

// After the call. A block that realloc moves is reported here first, and then as released.
void on_allocated(void* /*context*/, int call, void* block, std::uintptr_t /*result*/,
                  const std::uintptr_t* arguments) {
  HeapCall kind = HeapCall::kAligned;
  std::size_t size = arguments[0];
  if (call == kMalloc || call == kMallocx) {
    kind = HeapCall::kMalloc;
  } else if (call == kCalloc) {
    kind = HeapCall::kCalloc;
    size *= arguments[1];
  } else if (call == kPosixMemalign) {
    size = arguments[2];
  } else if (call == kAlignedAlloc || call == kMemalign) {
    size = arguments[1];
  } else if (call >= kRallocx || (call == kRealloc && has_numbers_of_5_3)) {
    kind = HeapCall::kRealloc;
    size = arguments[1];
  } else if (call != kValloc) {
    block = nullptr;
  }
  note_block(kind, block, size, call == kCalloc ? arguments[1] : 0);
  if (++allocations_unchecked >= kAllocationsPerCheck && call <= kValloc) [[unlikely]] {
    unhook_if_too_costly();
  }
}

// Before the block is given back.
void on_released(void* /*context*/, int /*call*/, void* block,
                 const std::uintptr_t* /*arguments*/) {
  // Whether the loader is the caller cannot be told from here (before_release).
  if (is_unloading() && is_tracking()) {
    forget_frame_rules();
  }
  hook_release(block, [] {});
}

// After a resize in place. xallocx may give less than it was asked for.
void on_resized(void* /*context*/, int /*call*/, void* block, std::size_t /*old_usable*/,
                std::size_t usable, std::uintptr_t /*result*/, const std::uintptr_t* arguments) {
  hook_release(block, [] {});
  note_block(HeapCall::kRealloc, block, std::min<std::size_t>(arguments[1], usable));
}

}  // namespace

bool find_linked_jemalloc() {
  const ProgramSymbols symbols;
  // The first shows that the table is of the program that is running.
  if (symbols.function("malloc") == definition_in(*_r_debug.r_map, "malloc") &&
      symbols.function("malloc") != nullptr &&
      symbols.function("je_hook_invoke_alloc") != nullptr) {
    mallctl = reinterpret_cast<Mallctl*>(symbols.function("mallctl"));
  }
  return has_linked_jemalloc();
}

bool has_linked_jemalloc() { return mallctl != nullptr; }

void forget_cost_of_hooks() { spent_ns = 0; }

bool hook_linked_jemalloc() {
  const char* text = nullptr;
  std::size_t size = sizeof text;
  if (mallctl("version", static_cast<void*>(&text), &size, nullptr, 0) != 0) {
    return false;
  }
  // The interface is experimental, so only the releases whose form of it is known get hooks.
  const std::string_view version = text;
  if (!version.starts_with("5.2.") && !version.starts_with("5.3.")) {
    return false;
  }
  has_numbers_of_5_3 = version.starts_with("5.2.") || version.starts_with("5.3.0-0-");
  struct {
    decltype(&on_allocated) allocated = on_allocated;
    decltype(&on_released) released = on_released;
    decltype(&on_resized) resized = on_resized;
    void* context = nullptr;
  } hooks;
  size = sizeof hooks_handle;
  return mallctl("experimental.hooks.install", static_cast<void*>(&hooks_handle), &size, &hooks,
                 sizeof hooks) == 0;
}

}  // namespace memprof::agent::heap
