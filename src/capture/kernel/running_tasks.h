#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>

#include "memprof/abi/sample.h"
#include "memprof/base/bytes.h"
#include "memprof/host/host_paths.h"

// Records for what was there before the events were. They have time zero, so they come first.
namespace memprof::capture {

// The event that such records claim to be from.
struct RecordOrigin {
  abi::SampleLayout layout;
  std::uint64_t id = 0;

  abi::SampleId trailer(std::uint32_t pid, std::uint32_t tid) const {
    return {.pid = pid, .tid = tid, .id = id, .cpu = 0};
  }
};

// Appends FORK and COMM for each thread, then MMAP2 for each mapping of code or data.
// False if its mappings are hidden from this user.
bool describe_process(const host::HostPaths& paths, pid_t pid, const RecordOrigin& origin,
                      ByteBuffer& out);

// Tells the user of the processes for which that was so.
std::string hidden_mappings_note(const host::HostPaths& paths, std::span<const pid_t> pids,
                                 bool is_root);

// Appends MMAP2 for the kernel and each module. False if their addresses are hidden from this user.
bool describe_kernel(const host::HostPaths& paths, const RecordOrigin& origin, ByteBuffer& out);

}  // namespace memprof::capture
