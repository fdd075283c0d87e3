#include "memprof/access/resolver.h"

#include <algorithm>
#include <utility>

namespace memprof::access {
namespace {

constexpr int kCacheBits = 12;
constexpr int kSmallPageBits = 12;
constexpr int kLargePageBits = 21;

std::size_t cache_slot(std::uint64_t owner, std::uint64_t page) {
  return mix(page + (owner << 36)) >> (64 - kCacheBits);
}

std::uint64_t owner_of(const Access& access, std::uint64_t address) {
  const bool in_host = access.mode <= abi::CpuMode::kUser;
  return !in_host                     ? Attribution::kGuest
         : is_kernel_address(address) ? Attribution::kKernel
                                      : access.pid;
}

}  // namespace

bool Resolver::CachedRegion::holds(std::uint64_t of_owner, std::uint64_t address,
                                   std::uint64_t clock) const {
  return owner == of_owner && region.addresses.contains(address) && region.times.contains(clock);
}

Resolver::Resolver(Attribution& attribution)
    : attribution_(attribution),
      code_(1 << kCacheBits),
      large_data_(1 << kCacheBits),
      small_data_(1 << kCacheBits),
      threads_(1 << kCacheBits) {}

std::uint64_t Resolver::code_owner(const Access& access) const {
  return attribution_.has_narrow_kernel() && access.mode == abi::CpuMode::kKernel
             ? Attribution::kKernel
             : owner_of(access, access.ip);
}

inline const Region& Resolver::code_region(std::uint64_t owner, std::uint64_t address,
                                           std::uint64_t clock) {
  CachedRegion& cached = code_[cache_slot(owner, address >> kSmallPageBits)];
  if (!cached.holds(owner, address, clock)) [[unlikely]] {
    cached = {owner, attribution_.code_region(owner, address, clock)};
  }
  return cached.region;
}

inline const Region& Resolver::data_region(const Access& access) {
  const std::uint64_t owner = owner_of(access, access.addr);
  CachedRegion& large = large_data_[cache_slot(owner, access.addr >> kLargePageBits)];
  if (large.holds(owner, access.addr, access.clock)) {
    return large.region;
  }
  CachedRegion& small = small_data_[cache_slot(owner, access.addr >> kSmallPageBits)];
  if (!small.holds(owner, access.addr, access.clock)) [[unlikely]] {
    large = small = {owner, attribution_.data_region(owner, access.addr, access.clock)};
  }
  return small.region;
}

inline Memo<NameId>& Resolver::memo(CodeName kind, const Module& module) {
  auto& by_module = memos_[static_cast<std::size_t>(kind)];
  if (module.index() >= by_module.size() || !by_module[module.index()]) [[unlikely]] {
    by_module.resize(std::max<std::size_t>(by_module.size(), module.index() + 1));
    by_module[module.index()] = std::make_unique<Memo<NameId>>();
  }
  return *by_module[module.index()];
}

inline NameId Resolver::code_name(CodeName kind, const Region& region, std::uint64_t address) {
  if (region.module == nullptr) {
    return region.hint;
  }
  const std::uint64_t place = address - region.shift;
  const NameId name = memo(kind, *region.module).get(place, [&] {
    return kind == CodeName::kFunction      ? region.module->function(place)
           : kind == CodeName::kInstruction ? region.module->instruction(place)
                                            : region.module->source_line(place);
  });
  return name != kNoName ? name : region.hint;
}

void Resolver::code_names(CodeName kind, Batch batch, Column out) {
  std::ranges::transform(batch, out.begin(), [&](const Access& access) {
    return code_name(kind, code_region(code_owner(access), access.ip, access.clock), access.ip);
  });
}

void Resolver::code_dsos(Batch batch, Column out) {
  std::ranges::transform(batch, out.begin(), [&](const Access& access) {
    return code_region(code_owner(access), access.ip, access.clock).dso;
  });
}

void Resolver::variables(Batch batch, Column out) {
  std::ranges::transform(batch, out.begin(), [&](const Access& access) {
    if (access.addr == 0) {
      return kNoName;
    }
    const Region& region = data_region(access);
    const NameId name =
        region.module != nullptr ? region.module->variable(access.addr - region.shift) : kNoName;
    return name != kNoName ? name : region.hint;
  });
}

void Resolver::data_dsos(Batch batch, Column out) {
  std::ranges::transform(batch, out.begin(), [&](const Access& access) {
    return access.addr == 0 ? kNoName : data_region(access).dso;
  });
}

void Resolver::thread_names(Batch batch, Column out) {
  std::ranges::transform(batch, out.begin(), [&](const Access& access) {
    CachedThread& cached = threads_[cache_slot(0, access.tid)];
    if (cached.tid != access.tid || !cached.times.contains(access.clock)) {
      const timeline::Timeline& timeline = attribution_.timeline();
      const timeline::Thread thread = timeline.thread(access.tid, access.clock);
      NamePool& names = attribution_.names();
      const NameId name = thread.name != timeline::kNone
                              ? names.name(timeline.thread_name(thread.name))
                          : access.tid == 0 ? names.name("swapper")
                                            : kNoName;
      cached = {access.tid, thread.times, name};
    }
    return cached.name;
  });
}

void Resolver::callers(const Access& access, std::span<NameId> out) {
  std::ranges::fill(out, kNoName);
  ByteCursor chain(access.callchain);
  bool is_leaf = true;
  bool is_return_address = false;
  std::uint64_t context = 0;
  while (!out.empty() && !chain.rest().empty()) {
    const auto frame = chain.read<std::uint64_t>();
    if (frame >= abi::kContextFirst) {
      context = frame;
      is_return_address = false;
      continue;
    }
    // A return address may be the first byte after its function, and the call is before it.
    const std::uint64_t address = frame - (std::exchange(is_return_address, true) ? 1 : 0);
    if (std::exchange(is_leaf, false)) {
      continue;
    }
    const std::uint64_t owner = context == abi::kContextKernel ? Attribution::kKernel
                                : context == abi::kContextUser ? access.pid
                                                               : Attribution::kGuest;
    const Region& region = code_region(owner, address, access.clock);
    // Without frame pointers the kernel follows any number that it finds.
    if (region.module == nullptr) {
      return;
    }
    out.front() = code_name(CodeName::kFunction, region, address);
    out = out.subspan(1);
  }
}

}  // namespace memprof::access
