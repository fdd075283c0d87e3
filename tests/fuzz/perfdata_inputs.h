#pragma once

#include <filesystem>

#include "types/fixture.h"

// What the perf.data fuzzer and its seeds agree on.
namespace memprof::fuzz {

// An input's last byte, modulo this, chooses what is made of it.
inline constexpr unsigned kViewCount = 16;

// A real program with debug info, without which no sample would reach a function, type or field.
inline std::filesystem::path seeds_program() { return test::types_fixture_path("plain"); }

}  // namespace memprof::fuzz
