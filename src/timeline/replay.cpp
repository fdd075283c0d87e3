#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "memprof/timeline/timeline.h"

namespace memprof::timeline {

// Applies changes, in order of time, to a Timeline that is being built.
class Timeline::Replay {
 public:
  explicit Replay(Timeline& timeline) : timeline_(timeline) { add_space({}, kNone); }

  void apply(std::uint64_t time, abi::MmapRecord& mmap) {
    const bool guest =
        mmap.mode == abi::CpuMode::kGuestKernel || mmap.mode == abi::CpuMode::kGuestUser;
    if (guest) {
      return;
    }
    const bool kernel = mmap.mode == abi::CpuMode::kKernel || mmap.pid == abi::kAbsent;
    const auto index = static_cast<std::uint32_t>(timeline_.mappings_.size());
    const std::uint32_t space = kernel ? kKernelSpace : current_space(mmap.pid, time);
    const std::uint32_t path = number_of(paths_, mmap.path);
    timeline_.mappings_.push_back({.start = mmap.start,
                                   .end = mmap.start + std::min(mmap.length, ~mmap.start),
                                   .file_offset = mmap.file_offset,
                                   .time = time,
                                   .file = file_of(mmap, path),
                                   .space = space,
                                   .executable = mmap.executable(),
                                   .shared = (mmap.flags & abi::kMapShared) != 0});
    timeline_.spaces_[space].mappings.push_back(index);
    // A library may be unlinked between the records of two of its segments.
    const std::string& name = timeline_.files_[timeline_.mappings_[index].file].path;
    pair_with_code(index, number_of(paths_, std::string(abi::without_deleted_mark(name))));
  }

  void apply(std::uint64_t time, abi::CommRecord& comm) {
    if (comm.exec) {
      timeline_.spaces_by_pid_[comm.pid].push_back({time, add_space({}, kNone)});
    }
    const std::uint32_t name = number_of(names_, comm.name);
    if (name == timeline_.thread_names_.size()) {
      timeline_.thread_names_.push_back(std::move(comm.name));
    }
    timeline_.threads_by_tid_[comm.tid].push_back({time, {comm.pid, name}});
  }

  void apply(std::uint64_t time, const abi::TaskRecord& fork) {
    const std::uint32_t name = timeline_.thread(fork.parent_tid, time).name;
    timeline_.threads_by_tid_[fork.tid].push_back({time, {fork.pid, name}});
    if (fork.pid == fork.parent_pid || fork.pid != fork.tid) {
      return;
    }
    // Old recorders do not flag the forks that they make up, but give them no time.
    const bool inherits = !fork.synthesized && time != 0;
    const std::uint32_t space =
        inherits ? copy_space(current_space(fork.parent_pid, time)) : add_space({}, kNone);
    timeline_.spaces_[space].began_since_boot = fork.synthesized ? fork.time : 0;
    timeline_.spaces_by_pid_[fork.pid].push_back({time, space});
  }

 private:
  // The mappings of one path in one address space.
  struct Pairing {
    std::uint32_t last_code = kNone;
    std::vector<std::uint32_t> since;
  };

  static std::uint32_t number_of(std::unordered_map<std::string, std::uint32_t>& numbers,
                                 const std::string& text) {
    return numbers.try_emplace(text, static_cast<std::uint32_t>(numbers.size())).first->second;
  }

  std::uint32_t add_space(Space space, std::uint32_t origin) {
    const auto index = static_cast<std::uint32_t>(timeline_.spaces_.size());
    timeline_.spaces_.push_back(std::move(space));
    origins_.push_back(origin == kNone ? index : origin);
    return index;
  }

  std::uint32_t copy_space(std::uint32_t parent) {
    return add_space({parent, static_cast<std::uint32_t>(timeline_.mappings_.size())},
                     origins_[parent]);
  }

  std::uint32_t current_space(std::uint32_t pid, std::uint64_t time) {
    auto& versions = timeline_.spaces_by_pid_[pid];
    if (versions.empty()) {
      versions.push_back({time, add_space({}, kNone)});
    }
    return versions.back().value;
  }

  std::uint32_t file_of(abi::MmapRecord& mmap, std::uint32_t path) {
    const auto next = static_cast<std::uint32_t>(timeline_.files_.size());
    const std::uint64_t device = std::uint64_t{mmap.major} << 32 | mmap.minor;
    const auto [entry, added] = files_.try_emplace({path, device, mmap.inode, mmap.build_id}, next);
    if (added) {
      timeline_.files_.push_back(
          {std::move(mmap.path), mmap.build_id, mmap.inode, mmap.pid, device});
    }
    return entry->second;
  }

  void pair_with_code(std::uint32_t index, std::uint32_t path) {
    Mapping& mapping = timeline_.mappings_[index];
    Pairing& pairing = pairings_[{mapping.space, path}];
    if (mapping.executable) {
      for (const std::uint32_t earlier : std::exchange(pairing.since, {})) {
        timeline_.mappings_[earlier].code_after = index;
      }
      pairing.last_code = index;
      return;
    }
    mapping.code_before = pairing.last_code != kNone
                              ? pairing.last_code
                              : pairings_[{origins_[mapping.space], path}].last_code;
    pairing.since.push_back(index);
  }

  Timeline& timeline_;
  std::vector<std::uint32_t> origins_;  // by space: the ancestor that exec made
  std::unordered_map<std::string, std::uint32_t> paths_;
  std::unordered_map<std::string, std::uint32_t> names_;
  std::map<std::tuple<std::uint32_t, std::uint64_t, std::uint64_t, std::string>, std::uint32_t>
      files_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Pairing> pairings_;
};

// A look-up climbs from a space through its ancestors, and a daemon that keeps forking anew may
// have thousands. So each line of descent, following the child with the most descendants, gets one
// space with all that the line hands down. A climb then crosses O(log n) lines.
void Timeline::shorten_ancestries() {
  const auto count = static_cast<std::uint32_t>(spaces_.size());
  std::vector<std::uint32_t> descendants(count);
  std::vector<std::uint32_t> heir(count, kNone);
  for (std::uint32_t space = count; space-- > 0;) {
    if (const std::uint32_t parent = spaces_[space].parent; parent != kNone) {
      descendants[parent] += descendants[space] + 1;
      if (heir[parent] == kNone || descendants[space] > descendants[heir[parent]]) {
        heir[parent] = space;
      }
    }
  }
  for (std::uint32_t first = 0; first < count; ++first) {
    if (heir[first] == kNone || heir[heir[first]] == kNone) {
      continue;
    }
    Space line{spaces_[first].parent, spaces_[first].inherited_end};
    for (std::uint32_t space = first; heir[space] != kNone;
         space = std::exchange(heir[space], kNone)) {
      Space& child = spaces_[heir[space]];
      std::ranges::copy_if(spaces_[space].mappings, std::back_inserter(line.mappings),
                           [&](std::uint32_t index) { return index < child.inherited_end; });
      child.parent = static_cast<std::uint32_t>(spaces_.size());
    }
    spaces_.push_back(std::move(line));
  }
}

Timeline::Timeline(std::vector<Change> changes) {
  std::vector<std::size_t> order(changes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return changes[index].time; });
  Replay replay(*this);
  for (const std::size_t index : order) {
    Change& change = changes[index];
    std::visit([&](auto& record) { replay.apply(change.time, record); }, change.record);
  }

  shorten_ancestries();
  std::vector<Overlay::Layer> layers;
  for (Space& space : spaces_) {
    layers.clear();
    for (const std::uint32_t index : std::exchange(space.mappings, {})) {
      layers.push_back({mappings_[index].start, mappings_[index].end, index});
    }
    space.overlay = Overlay(layers);
  }
}

}  // namespace memprof::timeline
