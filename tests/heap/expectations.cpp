#include "heap/expectations.h"

#include <sstream>

#include <gtest/gtest.h>

#include "memprof/heap/object_index.h"
#include "support/memprof.h"

namespace memprof::test {
namespace {

using abi::HeapCall;

const char* heap_call_name(HeapCall call) {
  switch (call) {
    case HeapCall::kMalloc:
      return "malloc";
    case HeapCall::kCalloc:
      return "calloc";
    case HeapCall::kRealloc:
      return "realloc";
    case HeapCall::kAligned:
      return "aligned_alloc";
    case HeapCall::kNew:
      return "new";
    case HeapCall::kNewArray:
      return "new[]";
    case HeapCall::kMmap:
      return "mmap";
    case HeapCall::kMremap:
      return "mremap";
    default:
      return "allocation";
  }
}

}  // namespace

std::vector<Expectation> read_expectations(const std::string& output) {
  std::vector<Expectation> all;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    std::istringstream words(line);
    Expectation& next = all.emplace_back();
    words >> next.label >> next.pid >> next.time >> next.counter >> next.start >> next.size >>
        next.call >> next.element_size;
    for (std::uint64_t frame = 0; words >> frame;) {
      next.outer_frames.push_back(frame);
    }
  }
  return all;
}

void check_expectations(const std::vector<Expectation>& all, const perfdata::HeapNotes& notes) {
  EXPECT_FALSE(all.empty());
  const heap::ObjectIndex index(notes);
  for (const Expectation& expected : all) {
    SCOPED_TRACE(expected.label + " of " + std::to_string(expected.size));
    const std::uint32_t found = index.find(expected.pid, expected.last_byte(), expected.time).index;
    EXPECT_EQ(found != timeline::kNone, expected.size != 0);
    if (found == timeline::kNone) {
      continue;
    }
    const perfdata::HeapObject& object = notes.objects[found];
    EXPECT_EQ(std::tuple(object.start, object.size, std::string(heap_call_name(object.call)),
                         object.element_size),
              std::tuple(expected.start, expected.size, expected.call, expected.element_size));
    const std::vector<std::uint64_t>& frames = notes.stacks[object.stack].return_addresses;
    ASSERT_FALSE(frames.empty());
    if (!expected.outer_frames.empty()) {
      EXPECT_EQ(std::vector(frames.begin() + 1, frames.end()), expected.outer_frames);
    }
  }
}

std::string agent_for_tests() {
  const std::filesystem::path path = binary_dir() / "lib/memprof/libmemprof-agent.so";
  return emulator().empty() && std::filesystem::exists(path) ? path : "";
}

std::string heap_program_path(const std::string& name) {
  return binary_dir() / "tests/heap/programs" / name;
}

}  // namespace memprof::test
