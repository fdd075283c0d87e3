#include <algorithm>
#include <array>

#include "control_flow.h"

namespace memprof::types {
namespace {

constexpr auto kNeverReturning = std::to_array<std::string_view>({
    "abort",
    "exit",
    "_exit",
    "_Exit",
    "quick_exit",
    "pthread_exit",
    "err",
    "errx",
    "longjmp",
    "_longjmp",
    "siglongjmp",
    "__longjmp_chk",
    "__assert_fail",
    "__stack_chk_fail",
    "__chk_fail",
    "__cxa_throw",
    "__cxa_rethrow",
    "__cxa_throw_bad_array_new_length",
    "__cxa_bad_cast",
    "_Unwind_Resume",
    "_ZSt9terminatev",
    "__clang_call_terminate",
});

constexpr auto kReturningFirstArgument = std::to_array<std::string_view>({
    "memset",
    "memcpy",
    "memmove",
    "strcpy",
    "strncpy",
    "strcat",
    "__memset_chk",
    "__memcpy_chk",
    "__memmove_chk",
});

}  // namespace

CallAttribute attribute_of_symbol(std::string_view symbol) {
  const auto is_among = [&](const auto& names) {
    return std::ranges::find(names, symbol) != names.end();
  };
  if (is_among(kNeverReturning) ||
      (symbol.starts_with("_ZSt") && symbol.find("__throw_") != std::string_view::npos)) {
    return CallAttribute::kNeverReturns;
  }
  if (symbol == "posix_memalign") {
    return CallAttribute::kFillsFirstArgument;
  }
  return is_among(kReturningFirstArgument) ? CallAttribute::kReturnsFirstArgument
                                           : CallAttribute::kOrdinary;
}

}  // namespace memprof::types
