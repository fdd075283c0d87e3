#include "enrichers/moved_text.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <span>

#include "memprof/host/processes.h"

namespace memprof::capture {
namespace {

// Memory from hugetlbfs or a memfd has the path of a deleted file.
bool may_be_copy_of_text(const abi::MmapRecord& mapping) {
  const std::string& path = mapping.path;
  return mapping.mode == abi::CpuMode::kUser && mapping.executable() &&
         (path.starts_with("//anon") || path.starts_with("[anon") || path == "/dev/zero" ||
          abi::without_deleted_mark(path) != path);
}

// The address that offset zero of the file would have.
std::uint64_t base_of(const abi::MmapRecord& mapping) {
  return mapping.start - mapping.file_offset;
}

std::uint64_t base_of(const symbols::Segment& segment, std::uint64_t bias) {
  return bias + segment.address - segment.file_offset;
}

// The mappings that show the first and the last byte of a segment, if `file` is loaded with `bias`.
std::vector<std::shared_ptr<const DatedMapping>> ends_shown(const RecordedSpace& space,
                                                            const abi::MmapRecord& file,
                                                            const symbols::Segment& segment,
                                                            std::uint64_t bias) {
  std::vector<std::shared_ptr<const DatedMapping>> shown;
  for (const std::uint64_t offset : {std::uint64_t{0}, segment.file_size - 1}) {
    if (auto there = space.file_at(bias + segment.address + offset);
        there && there->mapping.inode == file.inode &&
        there->mapping.executable() == segment.executable &&
        base_of(there->mapping) == base_of(segment, bias)) {
      shown.push_back(std::move(there));
    }
  }
  return shown;
}

// Segments can share a page of the file, so one mapping leaves a choice. The right bias explains
// more of the file's mappings than any other.
std::optional<std::uint64_t> find_bias(const RecordedSpace& space, const abi::MmapRecord& file,
                                       std::span<const symbols::Segment> segments) {
  std::set<std::uint64_t> biases;
  for (const symbols::Segment& segment : segments) {
    biases.insert(base_of(file) - base_of(segment, 0));
  }
  std::optional<std::uint64_t> best;
  std::size_t most_shown = 0;
  for (const std::uint64_t bias : biases) {
    std::size_t shown = 0;
    for (const symbols::Segment& segment : segments) {
      shown += ends_shown(space, file, segment, bias).size();
    }
    if (shown >= most_shown) {
      best = shown > most_shown ? std::optional(bias) : std::nullopt;
      most_shown = shown;
    }
  }
  return best;
}

}  // namespace

void MovedText::add(const abi::MmapRecord& mapping, std::uint64_t time) {
  if (may_be_copy_of_text(mapping)) {
    waiting_.push_back({time, mapping});
  }
}

std::vector<DatedMapping> MovedText::find() {
  std::vector<DatedMapping> found;
  for (const DatedMapping& memory : std::exchange(waiting_, {})) {
    const LiveTasks::Process* process = tasks_.find(memory.mapping.pid);
    if (process == nullptr || !process->space) {
      continue;
    }
    for (const auto& file : process->space->files_around(memory.mapping.start)) {
      if (auto text = text_in(memory, *process->space, file->mapping)) {
        found.push_back({memory.time, std::move(*text)});
        break;
      }
    }
  }
  return found;
}

const MovedText::Layout& MovedText::layout_of(const abi::MmapRecord& file, std::uint32_t pid) {
  const auto [entry, is_new] = layouts_.try_emplace({file.path, file.inode, file.inode_generation});
  Layout& layout = entry->second;
  if (const auto image = is_new ? files_.open(file, pid) : std::nullopt) {
    std::ranges::copy_if(image->segments(), std::back_inserter(layout.segments),
                         [](const symbols::Segment& segment) { return segment.file_size != 0; });
    layout.is_program = image->section(".interp") != nullptr;
  }
  return layout;
}

std::optional<abi::MmapRecord> MovedText::text_in(const DatedMapping& memory,
                                                  const RecordedSpace& space,
                                                  const abi::MmapRecord& file) {
  const abi::MmapRecord& copy = memory.mapping;
  if (file.inode == copy.inode) {
    return std::nullopt;
  }
  const Layout& layout = layout_of(file, copy.pid);
  const std::optional<std::uint64_t> bias = find_bias(space, file, layout.segments);
  if (!bias) {
    return std::nullopt;
  }
  // Without its data, a file is only being read.
  const auto data = ends_shown(space, file, layout.segments.back(), *bias);
  const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  for (const symbols::Segment& segment : layout.segments) {
    const std::uint64_t first = *bias + segment.address;
    const std::uint64_t start = std::max(copy.start, first / page * page);
    const std::uint64_t end =
        std::min(copy.start + copy.length, round_up(first + segment.file_size, page));
    if (!segment.executable || start >= end || data.empty()) {
      continue;
    }
    if (layout.is_program || data.front()->time == memory.time ||
        is_mapped_beside(copy, data.front()->mapping)) {
      abi::MmapRecord text = file;
      text.pid = copy.pid;
      text.tid = copy.tid;
      text.start = start;
      text.length = end - start;
      text.file_offset = start - base_of(segment, *bias);
      text.prot = abi::kProtRead | abi::kProtExecute;
      return text;
    }
  }
  return std::nullopt;
}

bool MovedText::is_mapped_beside(const abi::MmapRecord& memory,
                                 const abi::MmapRecord& segment) const {
  const auto now = host::read_mappings(files_.paths(), static_cast<pid_t>(memory.pid));
  const auto has_still = [&](const abi::MmapRecord& before) {
    return std::ranges::any_of(now, [&](const abi::MmapRecord& each) {
      return each.start < before.start + before.length && before.start < each.start + each.length &&
             each.inode == before.inode && each.executable() == before.executable() &&
             (each.inode == 0 || base_of(each) == base_of(before));
    });
  };
  return has_still(memory) && has_still(segment);
}

}  // namespace memprof::capture
