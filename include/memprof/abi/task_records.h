#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "memprof/abi/record.h"
#include "memprof/abi/sample.h"
#include "memprof/base/bytes.h"

// The kernel's records about tasks, their mappings and lost data. Each decoder takes a record of
// its own type and gives nothing if it is too short. Each encoder appends a whole record.
namespace memprof::abi {

inline constexpr std::uint32_t kProtRead = 1;
inline constexpr std::uint32_t kProtWrite = 2;
inline constexpr std::uint32_t kProtExecute = 4;
inline constexpr std::uint32_t kMapShared = 1;
inline constexpr std::uint32_t kMapPrivate = 2;

inline constexpr std::size_t kMaxBuildIdBytes = 20;

// MMAP or MMAP2. The kernel's own mappings have pid kAbsent.
struct MmapRecord {
  CpuMode mode = CpuMode::kUser;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  std::uint64_t file_offset = 0;
  // A record holds either device and inode, or a build id.
  std::uint32_t major = 0;
  std::uint32_t minor = 0;
  std::uint64_t inode = 0;
  std::uint64_t inode_generation = 0;
  std::string build_id;  // lower-case hexadecimal
  std::uint32_t prot = 0;
  std::uint32_t flags = 0;
  std::string path;

  bool executable() const { return (prot & kProtExecute) != 0; }
};

// The kernel ends the path of an unlinked file, and that of a memfd, with " (deleted)".
std::string_view without_deleted_mark(std::string_view path);

struct CommRecord {
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::string name;
  bool exec = false;
};

// FORK or EXIT. A new thread is a fork whose pid is its parent's.
struct TaskRecord {
  std::uint32_t pid = 0;
  std::uint32_t parent_pid = 0;
  std::uint32_t tid = 0;
  std::uint32_t parent_tid = 0;
  // If it is synthesized, when the process began, in nanoseconds since boot. Zero if not known.
  std::uint64_t time = 0;
  bool synthesized = false;  // describes a task that was already running; inherits no mappings
};

// LOST or LOST_SAMPLES; the second has no id.
struct LostRecord {
  std::uint64_t id = 0;
  std::uint64_t count = 0;
};

std::optional<MmapRecord> decode_mmap(RecordView record);
std::optional<CommRecord> decode_comm(RecordView record);
std::optional<TaskRecord> decode_task(RecordView record);
std::optional<LostRecord> decode_lost(RecordView record);

void encode_mmap2(ByteBuffer& out, const MmapRecord& mmap, const SampleLayout& layout,
                  const SampleId& id);
void encode_comm(ByteBuffer& out, const CommRecord& comm, const SampleLayout& layout,
                 const SampleId& id);
void encode_task(ByteBuffer& out, RecordType fork_or_exit, const TaskRecord& task,
                 const SampleLayout& layout, const SampleId& id);
void encode_lost(ByteBuffer& out, const LostRecord& lost, const SampleLayout& layout,
                 const SampleId& id);

// Between bytes and hexadecimal. The second always appends kMaxBuildIdBytes, padding with zeros.
std::string build_id_text(Bytes id);
void append_build_id_bytes(ByteBuffer& out, const std::string& build_id);

}  // namespace memprof::abi
