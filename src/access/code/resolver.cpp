#include "memprof/access/resolver.h"

#include <algorithm>
#include <utility>

namespace memprof::access {
namespace {

constexpr std::size_t kCachedThreads = 4096;

}  // namespace

Resolver::Resolver(Attribution& attribution)
    : attribution_(attribution),
      threads_(kCachedThreads),
      cut_{.address = 0, .hint = attribution.names().hint("[stack cut]")},
      gap_{.address = 1, .hint = attribution.names().hint("[frames missing]")} {}

inline const Region& Resolver::code_region(std::uint64_t owner, std::uint64_t address,
                                           std::uint64_t clock) {
  return code_.get(owner, address, clock,
                   [&] { return attribution_.code_region(owner, address, clock); });
}

inline const Region& Resolver::data_region(const Access& access) {
  const std::uint64_t owner = Attribution::owner_of(access, access.addr);
  return data_.get(owner, access.addr, access.data_clock,
                   [&] { return attribution_.data_region(owner, access.addr, access.data_clock); });
}

inline Memo<NameId>& Resolver::memo(CodeName kind, const Module& module) {
  auto& by_module = memos_[static_cast<std::size_t>(kind)];
  if (module.index() >= by_module.size() || !by_module[module.index()]) [[unlikely]] {
    by_module.resize(std::max<std::size_t>(by_module.size(), module.index() + 1));
    by_module[module.index()] = std::make_unique<Memo<NameId>>();
  }
  return *by_module[module.index()];
}

inline Resolver::CodeLookup Resolver::start_lookup(CodeName kind, const Region& region,
                                                   std::uint64_t address) {
  CodeLookup lookup{region.module, nullptr, address - region.shift, region.hint};
  if (region.module != nullptr) {
    lookup.memo = &memo(kind, *region.module);
    lookup.memo->prefetch(lookup.place);
  }
  return lookup;
}

inline NameId Resolver::finish_lookup(CodeName kind, const CodeLookup& lookup) {
  if (lookup.module == nullptr) {
    return lookup.hint;
  }
  const NameId name = lookup.memo->get(lookup.place, [&] {
    constexpr std::array kNamers{&Module::function, &Module::instruction, &Module::source_line,
                                 &Module::own_line};
    return (lookup.module->*kNamers.at(static_cast<std::size_t>(kind)))(lookup.place);
  });
  return name != kNoName ? name : lookup.hint;
}

void Resolver::code_names(CodeName kind, Batch batch, Column out) {
  std::array<CodeLookup, kBatchSize> lookups;
  std::ranges::transform(batch, lookups.begin(), [&](const Access& access) {
    return start_lookup(kind, code_region(attribution_.code_owner(access), access.ip, access.clock),
                        access.ip);
  });
  std::ranges::transform(std::span(lookups).first(batch.size()), out.begin(),
                         [&](const CodeLookup& lookup) { return finish_lookup(kind, lookup); });
}

void Resolver::code_dsos(Batch batch, Column out) {
  std::ranges::transform(batch, out.begin(), [&](const Access& access) {
    return code_region(attribution_.code_owner(access), access.ip, access.clock).dso;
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
    CachedThread& cached = threads_[access.tid % kCachedThreads];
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

CodePlace Resolver::code_place(std::uint64_t owner, std::uint64_t address, std::uint64_t clock) {
  const Region& region = code_region(owner, address, clock);
  return {address, region.module, region.shift, region.dso, region.hint};
}

CodePlace Resolver::sampled_place(const Access& access) {
  return code_place(attribution_.code_owner(access), access.ip, access.clock);
}

NameId Resolver::function_at(const CodePlace& place) {
  const Region region{.module = place.module, .shift = place.shift, .hint = place.hint};
  return finish_lookup(CodeName::kFunction,
                       start_lookup(CodeName::kFunction, region, place.address));
}

}  // namespace memprof::access
