#include "memprof/abi/task_records.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/text.h"

namespace memprof::abi {
namespace {

template <typename T>
std::optional<T> if_whole(const ByteCursor& cursor, T record) {
  return cursor.ok() ? std::optional<T>(std::move(record)) : std::nullopt;
}

void read_file_identity(ByteCursor& cursor, std::uint16_t misc, MmapRecord& mmap) {
  if ((misc & kMiscMmapBuildId) != 0) {
    const std::size_t size = cursor.read<std::uint32_t>() & 0xff;
    const Bytes id = cursor.take(kMaxBuildIdBytes);
    mmap.build_id = build_id_text(id.first(std::min(size, id.size())));
    return;
  }
  mmap.major = cursor.read<std::uint32_t>();
  mmap.minor = cursor.read<std::uint32_t>();
  mmap.inode = cursor.read<std::uint64_t>();
  mmap.inode_generation = cursor.read<std::uint64_t>();
}

}  // namespace

std::string_view without_deleted_mark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  return path.substr(0, path.size() - (path.ends_with(kMark) ? kMark.size() : 0));
}

std::string build_id_text(Bytes id) {
  std::string text;
  for (const std::byte byte : id) {
    text += fmt::format("{:02x}", std::to_integer<unsigned>(byte));
  }
  return text;
}

void append_build_id_bytes(ByteBuffer& out, const std::string& build_id) {
  for (std::size_t digit = 0; digit < 2 * kMaxBuildIdBytes; digit += 2) {
    const auto pair = std::string_view(build_id).substr(std::min(digit, build_id.size()), 2);
    out.put(static_cast<std::uint8_t>(parse_hex(pair).value_or(0)));
  }
}

std::optional<MmapRecord> decode_mmap(RecordView record) {
  ByteCursor cursor(record.body());
  MmapRecord mmap{.mode = record.cpu_mode(),
                  .pid = cursor.read<std::uint32_t>(),
                  .tid = cursor.read<std::uint32_t>(),
                  .start = cursor.read<std::uint64_t>(),
                  .length = cursor.read<std::uint64_t>(),
                  .file_offset = cursor.read<std::uint64_t>()};
  if (record.type() == RecordType::kMmap2) {
    read_file_identity(cursor, record.misc(), mmap);
    mmap.prot = cursor.read<std::uint32_t>();
    mmap.flags = cursor.read<std::uint32_t>();
  } else {
    mmap.prot = (record.misc() & kMiscMmapData) != 0 ? kProtRead : kProtRead | kProtExecute;
  }
  mmap.path = text_before_nul(cursor.rest());
  return if_whole(cursor, std::move(mmap));
}

std::optional<CommRecord> decode_comm(RecordView record) {
  ByteCursor cursor(record.body());
  CommRecord comm{.pid = cursor.read<std::uint32_t>(),
                  .tid = cursor.read<std::uint32_t>(),
                  .name = std::string(text_before_nul(cursor.rest())),
                  .exec = (record.misc() & kMiscCommExec) != 0};
  return if_whole(cursor, std::move(comm));
}

std::optional<TaskRecord> decode_task(RecordView record) {
  ByteCursor cursor(record.body());
  const TaskRecord task{.pid = cursor.read<std::uint32_t>(),
                        .parent_pid = cursor.read<std::uint32_t>(),
                        .tid = cursor.read<std::uint32_t>(),
                        .parent_tid = cursor.read<std::uint32_t>(),
                        .time = cursor.read<std::uint64_t>(),
                        .synthesized = (record.misc() & kMiscForkSynthesized) != 0};
  return if_whole(cursor, task);
}

std::optional<LostRecord> decode_lost(RecordView record) {
  ByteCursor cursor(record.body());
  const LostRecord lost{.id = record.type() == RecordType::kLost ? cursor.read<std::uint64_t>() : 0,
                        .count = cursor.read<std::uint64_t>()};
  return if_whole(cursor, lost);
}

void encode_mmap2(ByteBuffer& out, const MmapRecord& mmap, const SampleLayout& layout,
                  const SampleId& id) {
  const auto misc = static_cast<std::uint16_t>(static_cast<int>(mmap.mode) |
                                               (mmap.executable() ? 0 : kMiscMmapData) |
                                               (mmap.build_id.empty() ? 0 : kMiscMmapBuildId));
  encode_record(out, RecordType::kMmap2, misc, [&] {
    out.put(mmap.pid);
    out.put(mmap.tid);
    out.put(mmap.start);
    out.put(mmap.length);
    out.put(mmap.file_offset);
    if (mmap.build_id.empty()) {
      out.put(mmap.major);
      out.put(mmap.minor);
      out.put(mmap.inode);
      out.put(mmap.inode_generation);
    } else {
      out.put(static_cast<std::uint32_t>(std::min(mmap.build_id.size() / 2, kMaxBuildIdBytes)));
      append_build_id_bytes(out, mmap.build_id);
    }
    out.put(mmap.prot);
    out.put(mmap.flags);
    out.append_terminated(mmap.path, 8);
    layout.encode_trailer(out, id);
  });
}

void encode_comm(ByteBuffer& out, const CommRecord& comm, const SampleLayout& layout,
                 const SampleId& id) {
  encode_record(out, RecordType::kComm, comm.exec ? kMiscCommExec : 0, [&] {
    out.put(comm.pid);
    out.put(comm.tid);
    out.append_terminated(comm.name, 8);
    layout.encode_trailer(out, id);
  });
}

void encode_task(ByteBuffer& out, RecordType fork_or_exit, const TaskRecord& task,
                 const SampleLayout& layout, const SampleId& id) {
  encode_record(out, fork_or_exit, task.synthesized ? kMiscForkSynthesized : 0, [&] {
    out.put(task.pid);
    out.put(task.parent_pid);
    out.put(task.tid);
    out.put(task.parent_tid);
    out.put(task.time);
    layout.encode_trailer(out, id);
  });
}

void encode_lost(ByteBuffer& out, const LostRecord& lost, const SampleLayout& layout,
                 const SampleId& id) {
  encode_record(out, RecordType::kLost, 0, [&] {
    out.put(lost.id);
    out.put(lost.count);
    layout.encode_trailer(out, id);
  });
}

}  // namespace memprof::abi
