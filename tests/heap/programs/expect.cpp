#include "expect.h"

#include <execinfo.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <ctime>

#include "memprof/channel/heap_records.h"

namespace {

std::uint64_t now_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &time);
  return static_cast<std::uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

void outlast_uncertainty() {
  for (const std::uint64_t end = now_ns() + 20'000; now_ns() < end;) {
  }
}

}  // namespace

[[noreturn]] void fail(const char* condition) {
  fprintf(stderr, "not true: %s\n", condition);
  _exit(1);
}

OWN_FRAME void expect(const char* label, void* start, std::size_t size, const char* call,
                      bool made_here, std::size_t element_size) {
  outlast_uncertainty();
  char line[1024];
  int length = snprintf(line, sizeof line, "%s %d %lu %lu %lu %zu %s %zu", label, getpid(),
                        now_ns(), memprof::channel::read_counter(),
                        reinterpret_cast<std::uintptr_t>(start), size, call, element_size);
  outlast_uncertainty();
  void* frames[33];
  const int depth = size != 0 && made_here ? backtrace(frames, 33) : 0;
  for (int index = 2; index < depth; ++index) {
    length += snprintf(line + length, 24, " %lu", reinterpret_cast<std::uintptr_t>(frames[index]));
  }
  line[length++] = '\n';
  REQUIRE(write(STDOUT_FILENO, line, static_cast<std::size_t>(length)) == length);
}
