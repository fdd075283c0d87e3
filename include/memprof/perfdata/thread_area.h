#pragma once

#include <cstdint>
#include <span>

#include "memprof/base/bytes.h"

namespace memprof::perfdata {

// Memory that belongs to one thread. Files hold it as it is laid out here.
struct ThreadArea {
  enum class Kind : std::uint64_t {
    kStack = 1,
    kThreadLocal = 2,  // the variables of one program or library
    kDescriptor = 3,   // what the C library keeps at the thread pointer
  };

  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  // A moment in the thread's life. The area is the thread's from its start or last exec to its end.
  std::uint64_t time = 0;
  Kind kind = Kind::kStack;
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t module_address = 0;  // for kThreadLocal: any address in that program or library
};

// Appends whole records.
void encode_thread_area_notes(ByteBuffer& out, std::span<const ThreadArea> areas);

}  // namespace memprof::perfdata
