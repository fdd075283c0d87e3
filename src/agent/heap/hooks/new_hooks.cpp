#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>

#include "heap/hooks/hook.h"
#include "interpose.h"

// Each operator calls the one that the program would have used. So new-handlers and exceptions are
// that one's business, and they pass through these frames untouched.
namespace memprof::agent::heap {
namespace {

using abi::HeapCall;

enum Operator : std::uint8_t { kNew = 0, kNewArray = 4, kDelete = 8, kDeleteArray = 14 };
enum Form : std::uint8_t { kPlain = 0, kAligned = 1, kNothrow = 2, kSized = 4 };

// By Operator plus Form.
constexpr std::array<const char*, 20> kOperatorNames{"_Znwm",
                                                     "_ZnwmSt11align_val_t",
                                                     "_ZnwmRKSt9nothrow_t",
                                                     "_ZnwmSt11align_val_tRKSt9nothrow_t",
                                                     "_Znam",
                                                     "_ZnamSt11align_val_t",
                                                     "_ZnamRKSt9nothrow_t",
                                                     "_ZnamSt11align_val_tRKSt9nothrow_t",
                                                     "_ZdlPv",
                                                     "_ZdlPvSt11align_val_t",
                                                     "_ZdlPvRKSt9nothrow_t",
                                                     "_ZdlPvSt11align_val_tRKSt9nothrow_t",
                                                     "_ZdlPvm",
                                                     "_ZdlPvmSt11align_val_t",
                                                     "_ZdaPv",
                                                     "_ZdaPvSt11align_val_t",
                                                     "_ZdaPvRKSt9nothrow_t",
                                                     "_ZdaPvSt11align_val_tRKSt9nothrow_t",
                                                     "_ZdaPvm",
                                                     "_ZdaPvmSt11align_val_t"};

// Only a weak reference that was bound before the operators were hidden can come here.
template <std::size_t kForm, typename... Rest>
void* new_without_runtime(std::size_t size, Rest... rest) {
  void* address = nullptr;
  if constexpr ((kForm & kAligned) != 0) {
    const auto first = [](std::align_val_t alignment, auto...) { return alignment; };
    address = aligned_alloc(static_cast<std::size_t>(first(rest...)), size);
  } else {
    address = malloc(std::max<std::size_t>(size, 1));
  }
  if (address == nullptr && (kForm & kNothrow) == 0) {
    abort();
  }
  return address;
}

template <Operator kOperator, std::size_t kForm, typename... Rest>
[[gnu::always_inline]] inline void* hook_new(std::size_t size, Rest... rest) {
  static constinit Next<void*(std::size_t, Rest...)> next{kOperatorNames[kOperator + kForm]};
  return hook_allocation(kOperator == kNew ? HeapCall::kNew : HeapCall::kNewArray, size, 0, [&] {
    auto* const function = next.get();
    return function != nullptr ? function(size, rest...)
                               : new_without_runtime<kForm>(size, rest...);
  });
}

template <Operator kOperator, std::size_t kForm, typename... Rest>
[[gnu::always_inline]] inline void hook_delete(void* address, Rest... rest) {
  static constinit Next<void(void*, Rest...)> next{kOperatorNames[kOperator + kForm]};
  hook_release(address, [&] {
    auto* const function = next.get();
    if (function != nullptr) {
      function(address, rest...);
    } else {
      free(address);
    }
  });
}

}  // namespace

// A C program has no operators of its own. A C++ library that it loads later must get those of its
// own runtime, which the agent's would hide, and which the agent could not tell from another's.
void hide_needless_operators() {
  static constinit std::atomic<bool> done = false;
  if (!done.load(kRelaxed) && !done.exchange(true)) {
    hide_exports_without_successor(kOperatorNames);
  }
}

}  // namespace memprof::agent::heap

// <new> gives these default visibility. A reference is passed on as the pointer that it is.
using namespace memprof::agent::heap;
using std::align_val_t;
using std::nothrow_t;
using std::size_t;

void* operator new(size_t size) { return hook_new<kNew, kPlain>(size); }
void* operator new(size_t size, align_val_t alignment) {
  return hook_new<kNew, kAligned>(size, alignment);
}
void* operator new(size_t size, const nothrow_t& tag) noexcept {
  return hook_new<kNew, kNothrow>(size, &tag);
}
void* operator new(size_t size, align_val_t alignment, const nothrow_t& tag) noexcept {
  return hook_new < kNew, kAligned | kNothrow > (size, alignment, &tag);
}

void* operator new[](size_t size) { return hook_new<kNewArray, kPlain>(size); }
void* operator new[](size_t size, align_val_t alignment) {
  return hook_new<kNewArray, kAligned>(size, alignment);
}
void* operator new[](size_t size, const nothrow_t& tag) noexcept {
  return hook_new<kNewArray, kNothrow>(size, &tag);
}
void* operator new[](size_t size, align_val_t alignment, const nothrow_t& tag) noexcept {
  return hook_new < kNewArray, kAligned | kNothrow > (size, alignment, &tag);
}

void operator delete(void* address) noexcept { hook_delete<kDelete, kPlain>(address); }
void operator delete(void* address, align_val_t alignment) noexcept {
  hook_delete<kDelete, kAligned>(address, alignment);
}
void operator delete(void* address, const nothrow_t& tag) noexcept {
  hook_delete<kDelete, kNothrow>(address, &tag);
}
void operator delete(void* address, align_val_t alignment, const nothrow_t& tag) noexcept {
  hook_delete<kDelete, kAligned | kNothrow>(address, alignment, &tag);
}
void operator delete(void* address, size_t size) noexcept {
  hook_delete<kDelete, kSized>(address, size);
}
void operator delete(void* address, size_t size, align_val_t alignment) noexcept {
  hook_delete<kDelete, kSized | kAligned>(address, size, alignment);
}

void operator delete[](void* address) noexcept { hook_delete<kDeleteArray, kPlain>(address); }
void operator delete[](void* address, align_val_t alignment) noexcept {
  hook_delete<kDeleteArray, kAligned>(address, alignment);
}
void operator delete[](void* address, const nothrow_t& tag) noexcept {
  hook_delete<kDeleteArray, kNothrow>(address, &tag);
}
void operator delete[](void* address, align_val_t alignment, const nothrow_t& tag) noexcept {
  hook_delete<kDeleteArray, kAligned | kNothrow>(address, alignment, &tag);
}
void operator delete[](void* address, size_t size) noexcept {
  hook_delete<kDeleteArray, kSized>(address, size);
}
void operator delete[](void* address, size_t size, align_val_t alignment) noexcept {
  hook_delete<kDeleteArray, kSized | kAligned>(address, size, alignment);
}
