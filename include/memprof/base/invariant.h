#pragma once

#include <source_location>

namespace memprof {

[[noreturn]] void fail_invariant(const std::source_location& where);

// Asserts what only a bug in memprof can break; bad input is an Error. It is checked in every
// build, since a wrong number is worse than none. It throws, so a recording is still finished.
constexpr void invariant(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    fail_invariant(where);
  }
}

}  // namespace memprof
