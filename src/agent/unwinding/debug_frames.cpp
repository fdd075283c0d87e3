#include "unwinding/debug_frames.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <string_view>

#include "runtime/own_memory.h"
#include "runtime/own_stack.h"
#include "runtime/proc_files.h"
#include "runtime/system_call.h"
#include "unwinding/frame_rules.h"

namespace memprof::agent {
namespace {

// The memory is never given back, so a file's copy serves each time that it is loaded.
struct DebugFrames {
  std::uint64_t identity = 0;
  unwind::TableBytes section;
  std::span<const unwind::FrameEntry> entries;
};

// What was found for an object, in an epoch.
struct KnownObject {
  std::uint64_t key = 0;
  const DebugFrames* frames = nullptr;
};

constexpr std::uint64_t kMostSectionBytes = 16 << 20;  // of all files

constinit std::atomic<bool> is_busy = false;
constinit std::array<DebugFrames, 16> copies{};
constinit std::size_t copy_count = 0;
constinit std::uint64_t copied_bytes = 0;
constinit std::array<KnownObject, 32> known_objects{};
constinit std::size_t objects_seen = 0;

template <typename Value>
Value read_at(long fd, std::uint64_t offset) {
  Value value{};
  system_call(SYS_pread64, fd, &value, sizeof value, offset);
  return value;
}

std::optional<Elf64_Shdr> find_section(long fd) {
  constexpr std::array<char, sizeof ".debug_frame"> kName{".debug_frame"};
  const auto file = read_at<Elf64_Ehdr>(fd, 0);
  const auto header_of = [&](std::uint64_t index) {
    return read_at<Elf64_Shdr>(fd, file.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const std::uint64_t names = header_of(file.e_shstrndx).sh_offset;
  // Debug sections come after those that are loaded.
  for (std::uint64_t index = file.e_shnum; index-- > 0;) {
    const Elf64_Shdr section = header_of(index);
    if ((section.sh_flags & SHF_ALLOC) != 0) {
      break;
    }
    if (section.sh_type == SHT_PROGBITS && (section.sh_flags & SHF_COMPRESSED) == 0 &&
        read_at<std::array<char, kName.size()>>(fd, names + section.sh_name) == kName) {
      return section;
    }
  }
  return std::nullopt;
}

std::span<const unwind::FrameEntry> index_entries(const unwind::TableBytes& bytes) {
  const auto for_each_entry = [&](auto visit) {
    unwind::FrameEntry entry;
    for (std::uint64_t at = 0; unwind::read_next_entry({bytes.reader(), true}, at, entry);) {
      if (entry.end != 0) {
        visit(entry);
      }
    }
  };
  std::size_t count = 0;
  for_each_entry([&](const unwind::FrameEntry& /*entry*/) { ++count; });
  auto* const first = static_cast<unwind::FrameEntry*>(
      count != 0 ? allocate_pages(count * sizeof(unwind::FrameEntry)) : nullptr);
  if (first == nullptr) {
    return {};
  }
  unwind::FrameEntry* end = first;
  for_each_entry([&](const unwind::FrameEntry& entry) { *end++ = entry; });
  std::ranges::sort(first, end, {}, &unwind::FrameEntry::start);
  return {first, end};
}

const DebugFrames* copy_section(long fd, std::uint64_t identity) {
  const std::optional<Elf64_Shdr> header = find_section(fd);
  if (!header || header->sh_size == 0 || header->sh_size > kMostSectionBytes - copied_bytes) {
    return nullptr;
  }
  copied_bytes += header->sh_size;
  auto* const bytes = static_cast<std::byte*>(allocate_pages(header->sh_size));
  if (bytes == nullptr ||
      failed(system_call(SYS_pread64, fd, bytes, header->sh_size, header->sh_offset))) {
    return nullptr;
  }
  DebugFrames& copy = copies[copy_count++];
  copy = {.identity = identity, .section = {{bytes, header->sh_size}}};
  copy.entries = index_entries(copy.section);
  return &copy;
}

// By now the path may be that of another build, or of something that it would do harm to open.
const DebugFrames* frames_of_file(const channel::MappingRecord& mapping) {
  struct stat status{};
  if (failed(system_call(SYS_newfstatat, AT_FDCWD, mapping.path.data(), &status, 0)) ||
      !S_ISREG(status.st_mode) || status.st_ino != mapping.inode) {
    return nullptr;
  }
  const std::uint64_t identity =
      mix_hash(mix_hash(status.st_ino, static_cast<std::uint64_t>(status.st_mtim.tv_sec)),
               static_cast<std::uint64_t>(status.st_mtim.tv_nsec));
  const std::span<const DebugFrames> made(copies.data(), copy_count);
  if (const auto copy = std::ranges::find(made, identity, &DebugFrames::identity);
      copy != made.end()) {
    return &*copy;
  }
  const long fd = copy_count < copies.size()
                      ? system_call(SYS_openat, AT_FDCWD, mapping.path.data(), O_CLOEXEC)
                      : -ENOMEM;
  if (failed(fd)) {
    return nullptr;
  }
  const DebugFrames* const frames = copy_section(fd, identity);
  system_call(SYS_close, fd);
  return frames;
}

const DebugFrames* frames_of_object(const LoadedTables& object) {
  const std::uint64_t key = object.start ^ code_epoch.load(kRelaxed);
  KnownObject* known = std::ranges::find(known_objects, key, &KnownObject::key);
  if (known == known_objects.end()) {
    known = &known_objects[objects_seen++ % known_objects.size()];
    *known = {key};
    on_own_stack([&] {
      visit_mapping_at(
          object.start,
          [](const channel::MappingRecord& mapping, void* context) {
            static_cast<KnownObject*>(context)->frames = frames_of_file(mapping);
          },
          known);
    });
  }
  return known->frames;
}

}  // namespace

std::optional<unwind::FrameRule> rule_from_debug_frame(const LoadedTables& object,
                                                       std::uintptr_t address) {
  if (is_busy.exchange(true, std::memory_order_acquire)) {
    return std::nullopt;
  }
  const DebugFrames* const frames = frames_of_object(object);
  is_busy.store(false, std::memory_order_release);
  if (frames == nullptr) {
    return unwind::FrameRule{};
  }
  address -= object.bias;
  return unwind::read_frame_rule({frames->section.reader(), true}, kOwnRegisters,
                                 unwind::search_entries(frames->entries, address), address);
}

}  // namespace memprof::agent
