#include "collecting/line_finder.h"

#include <functional>
#include <string>

#include "memprof/access/attribution.h"
#include "memprof/base/memo.h"

namespace memprof::c2c {
namespace {

constexpr int kCacheSlotBits = 11;
constexpr std::uint64_t kFirstKernelAddress = std::uint64_t{1} << 63;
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

LineFinder::LineFinder(const query::Analysis& analysis, std::uint32_t line_size)
    : timeline_(analysis.profile().timeline()),
      offset_mask_(line_size - 1),
      by_large_page_(1 << kCacheSlotBits),
      by_small_page_(1 << kCacheSlotBits) {}

LineFinder::CachedMapping LineFinder::look_up(const access::Access& access) const {
  const timeline::Found found = timeline_.find(access.pid, access.addr, access.data_clock);
  CachedMapping cached{access.pid, found.addresses, found.times, hash_of_pair(access.pid, 0),
                       found.index + 1};
  cached.addresses.narrow_to({0, kFirstKernelAddress - 1});
  if (found.index != timeline::kNone && timeline_.mappings()[found.index].shared) {
    const timeline::Mapping& mapping = timeline_.mappings()[found.index];
    cached.to_line = hash_of_shared(timeline_.files()[mapping.file], found.index) +
                     mapping.file_offset - mapping.start;
    cached.mapping = 0;
    cached.is_shared = true;
  }
  return cached;
}

LineFinder::CachedMapping LineFinder::mapping_of(const access::Access& access) {
  if (access::is_kernel_address(access.addr)) {
    return {access.pid, {kFirstKernelAddress}, {}, hash_of_pair(kKernelMemory, 0)};
  }
  const auto slot = [&](int page_bits) {
    return mix((access.addr >> page_bits) + (std::uint64_t{access.pid} << 36)) >>
           (64 - kCacheSlotBits);
  };
  CachedMapping& large = by_large_page_[slot(21)];
  if (large.holds(access)) {
    return large;
  }
  CachedMapping& small = by_small_page_[slot(12)];
  if (!small.holds(access)) {
    large = small = look_up(access);
  }
  return small;
}

}  // namespace memprof::c2c
