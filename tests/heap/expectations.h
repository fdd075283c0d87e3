#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memprof/perfdata/heap_notes.h"

// The other half of tests/heap/programs/allocations.cpp.
namespace memprof::test {

// What is alive at an address at one moment. Nothing is, if the size is zero.
struct Expectation {
  std::string label;
  std::uint32_t pid = 0;
  std::uint64_t time = 0;     // CLOCK_MONOTONIC_RAW
  std::uint64_t counter = 0;  // the same moment
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string call;
  std::uint32_t element_size = 0;
  std::vector<std::uint64_t> outer_frames;  // by libgcc's unwinder; empty if not known

  std::uint64_t last_byte() const { return start + (size == 0 ? 0 : size - 1); }
};

std::vector<Expectation> read_expectations(const std::string& output);
void check_expectations(const std::vector<Expectation>& all, const perfdata::HeapNotes& notes);

// Empty if it was not built, or cannot be run as it is.
std::string agent_for_tests();
std::string heap_program_path(const std::string& name);

}  // namespace memprof::test
