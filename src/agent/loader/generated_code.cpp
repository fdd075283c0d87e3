#include "loader/generated_code.h"

#include <sys/mman.h>
#include <sys/personality.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "interpose.h"
#include "limits/seccomp.h"
#include "loader/loaded_objects.h"
#include "runtime/own_stack.h"

namespace memprof::agent {
namespace {

// Each is known by a symbol that it exports, since it may be a library or part of the program.
// Their code reaches the kernel through libc. LLVM is not here: it compiles any inline assembly.
constexpr std::array kKnownCompilers{
    "AsyncGetCallTrace",               // HotSpot
    "_ZN2v82V810GetVersionEv",         // V8
    "coreclr_initialize",              // .NET
    "luaJIT_setmode",                  //
    "pypy_main_startup",               //
    "ruby_init",                       // YJIT
    "pcre2_jit_compile_8",             //
    "pcre2_jit_compile_16",            //
    "pcre2_jit_compile_32",            //
    "pcre_jit_exec",                   //
    "ffi_closure_alloc",               // libffi's trampolines
    "Java_com_sun_jna_Native_sizeof",  // the same, linked into JNA
};

// Some compilers change a page's protection for each function.
constinit std::atomic<const void*> last_known_caller = nullptr;

// A runtime also makes calls for its program, as libffi does for ctypes. Those go through a
// register, and its own name their target.
bool follows_direct_call(const void* return_address) {
#if defined(__x86_64__)
  const auto* const code = static_cast<const unsigned char*>(return_address);
  return code[-5] == 0xe8 || (code[-6] == 0xff && code[-5] == 0x15);
#else
  constexpr std::uint32_t kBranchAndLink = 0x25;
  return static_cast<const std::uint32_t*>(return_address)[-1] >> 26 == kBranchAndLink;
#endif
}

bool is_in_known_compiler(const void* caller) {
  const LoadedTables tables = tables_at(address_of(caller));
  const link_map object{.l_addr = tables.bias, .l_ld = pointer_to<Elf64_Dyn>(tables.dynamic)};
  return tables.dynamic != 0 &&
         std::ranges::any_of(
             kKnownCompilers,
             [&](const char* symbol) { return definition_in(object, symbol) != nullptr; }) &&
         follows_direct_call(caller);
}

constinit Next<int(void*, std::size_t, int)> next_mprotect{"mprotect"};
constinit Next<int(void*, std::size_t, int, int)> next_pkey_mprotect{"pkey_mprotect"};
constinit Next<int(unsigned long)> next_personality{"personality"};

}  // namespace

void before_protecting(int protection, const void* caller) {
  if ((protection & PROT_EXEC) == 0 || caller == last_known_caller || !ensure_started() ||
      session().settings.insists) {
    return;
  }
  with_ample_stack([&] {
    if (is_in_known_compiler(caller)) {
      last_known_caller = caller;
    } else {
      stop_making_calls(channel::UnsampledReason::kGeneratedCode);
    }
  });
}

// An exec of a 64-bit program clears the flag, so it cannot be inherited.
void before_personality(unsigned persona) {
  constexpr unsigned kOnlyAsks = 0xffffffff;
  if (persona != kOnlyAsks && (persona & READ_IMPLIES_EXEC) != 0 && ensure_started() &&
      !session().settings.insists) {
    with_ample_stack([] { stop_making_calls(channel::UnsampledReason::kGeneratedCode); });
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
MEMPROF_INTERPOSE int mprotect(void* address, std::size_t bytes, int protection) noexcept {
  before_protecting(protection, __builtin_return_address(0));
  return next_mprotect(address, bytes, protection);
}

MEMPROF_INTERPOSE int pkey_mprotect(void* address, std::size_t bytes, int protection,
                                    int key) noexcept {
  before_protecting(protection, __builtin_return_address(0));
  return next_pkey_mprotect(address, bytes, protection, key);
}

MEMPROF_INTERPOSE int personality(unsigned long persona) noexcept {
  before_personality(static_cast<unsigned>(persona));
  return next_personality(persona);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace memprof::agent
