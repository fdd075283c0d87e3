#include "memprof/views/c2c/line_finder.h"

#include <functional>
#include <string>

#include "memprof/access/attribution.h"
#include "memprof/base/memo.h"

namespace memprof::c2c {
namespace {

constexpr int kStretchSlotBits = 11;
constexpr std::uint64_t kKernelMemory = std::uint64_t{1} << 32;  // stands in for a pid

// Every bit of the result depends on every bit of both.
std::uint64_t hash_of_pair(std::uint64_t first, std::uint64_t second) {
  std::uint64_t value = mix(first + 1);
  value = mix((value ^ (value >> 32)) + second);
  value = mix(value ^ (value >> 29));
  return value ^ (value >> 32);
}

// One file may have several paths: a link, another container's, or "NAME (deleted)".
std::uint64_t hash_of_shared(const timeline::MappedFile& file, std::uint32_t mapping) {
  // The inode of a System V segment is its id, which may be zero or that of another file.
  const bool is_segment = file.path.starts_with("/SYSV");
  if (file.inode != 0 || is_segment) {
    return hash_of_pair(hash_of_pair(file.device, is_segment ? 1 : 0), file.inode);
  }
  const bool is_nameless = !file.path.starts_with('/') || access::is_anonymous(file.path);
  // Nameless memory is then known only by the mapping, which a fork hands down.
  return is_nameless ? hash_of_pair(kKernelMemory + 1, mapping)
                     : hash_of_pair(kKernelMemory + 2, std::hash<std::string>()(file.path));
}

}  // namespace

LineFinder::LineFinder(const timeline::Timeline& timeline, std::uint32_t line_size)
    : timeline_(timeline),
      offset_mask_(line_size - 1),
      by_large_page_(1 << kStretchSlotBits),
      by_small_page_(1 << kStretchSlotBits) {}

LineFinder::Stretch LineFinder::look_up(const access::Access& access) const {
  const timeline::Found found = timeline_.find(access.pid, access.addr, access.data_clock);
  Stretch stretch{access.pid, found.addresses, found.times, hash_of_pair(access.pid, 0),
                  found.index + 1};
  if (found.index != timeline::kNone && timeline_.mappings()[found.index].shared) {
    const timeline::Mapping& mapping = timeline_.mappings()[found.index];
    stretch.to_line = hash_of_shared(timeline_.files()[mapping.file], found.index) +
                      mapping.file_offset - mapping.start;
    stretch.mapping = 0;
    stretch.is_shared = true;
  }
  return stretch;
}

const LineFinder::Stretch& LineFinder::stretch_of(const access::Access& access) {
  const auto slot = [&](int page_bits) {
    return mix((access.addr >> page_bits) + (std::uint64_t{access.pid} << 36)) >>
           (64 - kStretchSlotBits);
  };
  Stretch& large = by_large_page_[slot(21)];
  if (large.holds(access)) {
    return large;
  }
  Stretch& small = by_small_page_[slot(12)];
  if (!small.holds(access)) {
    large = small = look_up(access);
  }
  return small;
}

std::optional<LinePlace> LineFinder::find(const access::Access& access) {
  if (access.place() == 0 || access.tid == abi::kAbsent || access.mode > abi::CpuMode::kUser) {
    return std::nullopt;
  }
  const std::uint64_t start = access.addr & ~offset_mask_;
  const auto offset = static_cast<std::uint32_t>(access.addr & offset_mask_);
  if (access::is_kernel_address(access.addr)) {
    return LinePlace{start + hash_of_pair(kKernelMemory, 0), offset};
  }
  if (access.pid == abi::kAbsent) {
    return std::nullopt;
  }
  const Stretch& stretch = stretch_of(access);
  return LinePlace{start + stretch.to_line, offset, stretch.mapping, stretch.is_shared};
}

}  // namespace memprof::c2c
