#include "memprof/access/resolver.h"

#include <algorithm>
#include <utility>

namespace memprof::access {
namespace {

constexpr std::size_t kCachedThreads = 4096;
constexpr auto kNotLookedUp = static_cast<NameId>(UINT32_MAX);

// Modules are spread so far apart that the places of two will not meet.
std::uint64_t code_key(ModulePlace place) {
  return place.module != nullptr ? mix(place.module->index() + 1) + place.place : 0;
}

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

inline CodeId Resolver::id_of(ModulePlace place, std::uint64_t key) {
  return place.module == nullptr ? kInNoModule : ids_.get(key, [&] {
    places_.push_back(place);
    return static_cast<CodeId>(places_.size() - 1);
  });
}

CodeId Resolver::code_id(const CodePlace& place) {
  const ModulePlace in_module{place.module, place.address - place.shift};
  return id_of(in_module, code_key(in_module));
}

// In two sweeps, so that the cache misses of a batch overlap.
void Resolver::find_code(Batch batch, std::span<FoundCode> out) {
  struct Lookup {
    Module* module;
    std::uint64_t place;
    std::uint64_t key;
  };
  std::array<Lookup, kBatchSize> lookups;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const Access& access = batch[index];
    const Region& region = code_region(attribution_.code_owner(access), access.ip, access.clock);
    const std::uint64_t place = access.ip - region.shift;
    lookups[index] = {region.module, place, code_key({region.module, place})};
    ids_.prefetch(lookups[index].key);
    out[index].dso = region.dso;
    out[index].hint = region.hint;
  }
  for (std::size_t index = 0; index < batch.size(); ++index) {
    out[index].id = id_of({lookups[index].module, lookups[index].place}, lookups[index].key);
  }
}

inline NameId Resolver::code_name(CodeName kind, CodeId id, NameId hint) {
  std::vector<NameId>& names = names_[static_cast<std::size_t>(kind)];
  if (id >= names.size() || names[id] == kNotLookedUp) [[unlikely]] {
    constexpr std::array kNamers{&Module::function, &Module::instruction, &Module::source_line,
                                 &Module::own_line};
    const auto [module, place] = places_[id];
    names.resize(places_.size(), kNotLookedUp);
    names[id] =
        module != nullptr ? (module->*kNamers.at(static_cast<std::size_t>(kind)))(place) : kNoName;
  }
  return names[id] != kNoName ? names[id] : hint;
}

void Resolver::code_names(CodeName kind, std::span<const FoundCode> code, Column out) {
  std::ranges::transform(code, out.begin(), [&](const FoundCode& found) {
    return code_name(kind, found.id, found.hint);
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
  return code_name(CodeName::kFunction, code_id(place), place.hint);
}

}  // namespace memprof::access
