#include "data/heap_sites.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "data/allocation_frames.h"
#include "memprof/access/field_catalog.h"
#include "memprof/access/module.h"
#include "memprof/base/text.h"
#include "memprof/types/debug_types.h"
#include "memprof/types/path.h"

namespace memprof::access {
namespace {

using FrameKind = AllocationFrame::FrameKind;
using CallKey = std::pair<std::uint32_t, std::uint64_t>;

// An arena's function that gets a chunk is seldom further than this from the one that serves it.
constexpr std::size_t kDeepestPool = 3;

CallKey key_of(const Call& call) {
  return {call.module != nullptr ? call.module->index() + 1 : 0, call.return_address};
}

// `amounts` are counts of the type, or bytes if it is empty. Only a size that all have is given.
std::string allocation_name(const std::string& type, timeline::Range amounts,
                            const std::string& where) {
  if (where.empty()) {
    return "thread-local storage";
  }
  const bool is_uniform = amounts.first == amounts.last;
  std::string what = type;
  if (type.empty()) {
    what = is_uniform ? size_text(amounts.last) : "various sizes";
  } else if (!is_uniform || amounts.last != 1) {
    what += is_uniform ? fmt::format("[{}]", amounts.last) : "[]";
  }
  return fmt::format("{} allocated {}", what, where);
}

// Whether a stack that no sample hit makes the same calls, as far out as the one that names `site`.
bool has_unsampled_twin(const perfdata::HeapStack& stack, const Site& site) {
  const std::size_t inside_allocator = stack.return_addresses.size() - site.calls.size();
  const std::size_t naming_call = site.own_call < site.calls.size() ? site.own_call : 0;
  return stack.counts && stack.counts->shared_depth > inside_allocator + naming_call;
}

}  // namespace

// Finds the frame of each stack that its allocations are named for.
class HeapSites::SiteChooser {
 public:
  struct Chosen {
    const Site* site = nullptr;
    Origin* origin = nullptr;
    CallKey call;  // where there is no source line to tell the calls of one function apart
    bool is_thread_local = false;  // the loader made it, for a library that came late
  };

  SiteChooser(Attribution& attribution, HeapSites& sites)
      : attribution_(attribution),
        names_(attribution.names()),
        sites_(sites),
        by_stack_(sites.allocations_.stacks().size()) {}

  Chosen& chosen_for(std::uint32_t stack) {
    if (stack >= by_stack_.size()) {
      return chosen_for(std::vector<Call>());
    }
    if (by_stack_[stack] == nullptr) {
      by_stack_[stack] = &chosen_for(calls_of(sites_.allocations_.stacks()[stack]));
    }
    return *by_stack_[stack];
  }

 private:
  Chosen& chosen_for(std::vector<Call> calls) {
    std::vector<CallKey> key(calls.size());
    std::ranges::transform(calls, key.begin(), key_of);
    Chosen& chosen = by_calls_[std::move(key)];
    if (chosen.site == nullptr) {
      Site& site = sites_.sites_.emplace_back(Site{.calls = std::move(calls)});
      chosen.site = &site;
      choose(site, chosen);
      const auto place = chosen.is_thread_local ? std::pair<std::string, CallKey>()
                                                : std::pair(site.where, chosen.call);
      Origin*& origin = origins_[place];
      if (origin == nullptr) {
        origin = &sites_.origins_.emplace_back();
        origin->where = place.first;
        origin->is_library_pool = site.pool == Site::Pool::kOfLibrary;
      }
      chosen.origin = origin;
    }
    return chosen;
  }

  std::vector<Call> calls_of(const perfdata::HeapStack& stack) {
    std::vector<Call> calls;
    for (const std::uint64_t return_address : stack.return_addresses) {
      const Region region = attribution_.code_region(stack.pid, return_address - 1, stack.time);
      Call& call = calls.emplace_back();
      if (region.module != nullptr && region.module->is_file()) {
        const auto address = region.module->address_of(return_address - 1 - region.shift);
        call = {region.module, address ? *address + 1 : 0};
      }
    }
    calls.erase(calls.begin(),
                calls.begin() + static_cast<std::ptrdiff_t>(calls_inside_allocator(calls)));
    return calls;
  }

  const std::vector<AllocationFrame>& frames_of(const Call& call) {
    std::vector<AllocationFrame>& frames = frames_[key_of(call)];
    if (frames.empty()) {
      frames = frames_of_call(call);
    }
    return frames;
  }

  // If the stack holds none of the user's own code, the outermost wrapper is nearest to it, and
  // failing that the library function that asked for the memory.
  void choose(Site& site, Chosen& chosen) {
    const Call* call = nullptr;
    const AllocationFrame* best = nullptr;
    for (site.own_call = 0; site.own_call < site.calls.size(); ++site.own_call) {
      const Call& each = site.calls[site.own_call];
      const std::vector<AllocationFrame>& frames = frames_of(each);
      for (std::size_t depth = 0; depth < frames.size(); ++depth) {
        const AllocationFrame& frame = frames[depth];
        // The caller that happens to need a new chunk is one of many that will use it.
        if (const std::string_view pool = library_pool_of(frame); !pool.empty()) {
          site.pool = Site::Pool::kOfLibrary;
          site.location = names_.name(std::string(pool));
          site.where = pool;
          return;
        }
        if (frame.kind == FrameKind::kOwn && !allocates_for_caller(site, frame, depth)) {
          describe(each, frame, site, chosen);
          site.pool = is_in_pool(site, depth) ? Site::Pool::kOwn : Site::Pool::kNone;
          return;
        }
        chosen.is_thread_local |= frame.function.starts_with("__tls_get_addr");
        if (best == nullptr || frame.kind != FrameKind::kLibrary) {
          std::tie(call, best) = std::pair(&each, &frame);
        }
      }
    }
    describe(call != nullptr ? *call : Call{}, best != nullptr ? *best : AllocationFrame{}, site,
             chosen);
  }

  // Some functions do more than a wrapper may, and still make each block for one caller: they list
  // it, or fill in a header of which the caller makes the object. Only the types can show that.
  static bool allocates_for_caller(const Site& site, const AllocationFrame& frame,
                                   std::size_t depth) {
    if (!frame.serves_memory && !frame.sizes_a_struct) {
      return false;
    }
    const Call& call = site.calls[site.own_call];
    const types::SiteType stated = site_type(site);
    if (frame.serves_memory) {
      return site.own_call < stated.passing_calls;
    }
    if (stated.header == nullptr || call.module->types() == nullptr) {
      return false;
    }
    const auto results = call.module->types()->returned_pointees(call.return_address - 1);
    return depth < results.size() && results[depth] != nullptr &&
           results[depth]->shape == stated.header->shape;
  }

  // Whether that frame, which is no wrapper, works for a function that serves memory.
  bool is_in_pool(const Site& site, std::size_t depth) {
    std::size_t seen = 0;
    for (const Call& call : std::span(site.calls).subspan(site.own_call)) {
      for (const AllocationFrame& frame :
           std::span(frames_of(call)).subspan(std::exchange(depth, 0))) {
        if (frame.serves_memory) {
          return true;
        }
        if (++seen == kDeepestPool) {
          return false;
        }
      }
    }
    return false;
  }

  void describe(const Call& call, const AllocationFrame& frame, Site& site, Chosen& chosen) {
    std::string_view link = "at";
    std::string location = frame.line;
    if (location.empty()) {
      chosen.call = key_of(call);
      if (call.module == nullptr) {
        std::tie(link, location) = std::pair("by", "unknown code");
      } else if (!frame.function.empty()) {
        std::tie(link, location) = std::pair("by", frame.function + " in " + call.module->name());
      } else if (call.return_address != 0) {
        location = fmt::format("{}+{:#x}", call.module->name(), call.return_address - 1);
      } else {
        std::tie(link, location) = std::pair("in", call.module->name());
      }
    }
    site.where = fmt::format("{} {}", link, location);
    site.location = names_.name(std::move(location));
    site.has_line = !frame.line.empty();
    site.function = frame.function.empty() ? kNoName : names_.name(frame.function);
  }

  Attribution& attribution_;
  NamePool& names_;
  HeapSites& sites_;
  std::vector<Chosen*> by_stack_;
  std::map<std::vector<CallKey>, Chosen> by_calls_;
  std::map<CallKey, std::vector<AllocationFrame>> frames_;
  std::map<std::pair<std::string, CallKey>, Origin*> origins_;
};

HeapSites::HeapSites(Attribution& attribution, const heap::ObjectIndex& allocations)
    : names_(attribution.names()),
      allocations_(allocations),
      by_object_(allocations.objects().size()) {
  SiteChooser chooser(attribution, *this);
  for (std::uint32_t index = 0; index < by_object_.size(); ++index) {
    const SiteChooser::Chosen& chosen = chooser.chosen_for(allocations.objects()[index].stack);
    by_object_[index].site = chosen.site;
    by_object_[index].origin = chosen.origin;
    chosen.origin->objects.push_back(index);
    const std::uint32_t stack = allocations.objects()[index].stack;
    if (stacks_by_name_[chosen.site->location].insert(stack).second &&
        stack < allocations.stacks().size() &&
        has_unsampled_twin(allocations.stacks()[stack], *chosen.site)) {
      stacks_with_unsampled_twins_.insert(stack);
    }
  }
  std::map<NameId, std::optional<ObjectCounts>> by_location;
  for (const auto& [location, stacks] : stacks_by_name_) {
    by_location[location] = counts_of(location);
  }
  for (Site& site : sites_) {
    site.counts = by_location[site.location];
  }
}

std::optional<ObjectCounts> HeapSites::counts_of(NameId name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = stacks_by_name_.find(name);
  if (found == stacks_by_name_.end()) {
    return std::nullopt;
  }
  const std::vector stacks(found->second.begin(), found->second.end());
  std::optional<ObjectCounts> counts = counts_of_stacks(allocations_.stacks(), stacks);
  if (counts && std::ranges::any_of(stacks, [&](std::uint32_t stack) {
        return stacks_with_unsampled_twins_.contains(stack);
      })) {
    counts->is_exact = false;
  }
  return counts;
}

void HeapSites::name_objects(Origin& origin) {
  std::call_once(origin.named, [&] {
    // The allocations that share a name: those of one type, and those of no stated type.
    struct NameGroup {
      timeline::Range amounts = timeline::Range::inverted();
      std::vector<std::uint32_t> objects;
    };
    std::map<std::string_view, NameGroup> by_type;
    std::map<const Site*, types::SiteType> site_types;
    std::set<std::uint32_t> divided_stacks;
    for (const std::uint32_t index : origin.objects) {
      const auto [entry, is_new] = site_types.try_emplace(&site_of(index));
      const types::SiteType& stated =
          is_new ? entry->second = site_type(site_of(index)) : entry->second;
      // An array of bytes may hold anything, and its size says more.
      const bool has_type = stated.type != nullptr && stated.type->kind != types::TypeKind::kByte;
      const auto join = [&](std::uint64_t size) -> NameGroup& {
        const std::uint64_t count = has_type ? stated.count_in(size) : 0;
        NameGroup& group =
            by_type[count != 0 ? std::string_view(types::payload_of(*stated.type).name) : ""];
        const std::uint64_t amount = count != 0 ? count : size;
        group.amounts.widen_to({amount, amount});
        return group;
      };
      const perfdata::HeapObject& object = allocations_.objects()[index];
      NameGroup& own_group = join(object.size);
      own_group.objects.push_back(index);
      // Sizes that were not sampled in this run may be in the next.
      if (object.stack < allocations_.stacks().size() &&
          allocations_.stacks()[object.stack].largest_size != 0) {
        const perfdata::HeapStack& stack = allocations_.stacks()[object.stack];
        for (const std::uint64_t size : {stack.smallest_size, stack.largest_size}) {
          if (&join(size) != &own_group) {
            divided_stacks.insert(object.stack);
          }
        }
      }
    }
    for (const auto& [type, group] : by_type) {
      const NameId name = names_.name(
          origin.is_library_pool ? origin.where
                                 : allocation_name(std::string(type), group.amounts, origin.where));
      const std::scoped_lock lock(mutex_);
      std::set<std::uint32_t>& stacks = stacks_by_name_[name];
      for (const std::uint32_t index : group.objects) {
        const std::uint32_t stack = allocations_.objects()[index].stack;
        // A stack's counts cannot be divided between two names.
        stacks.insert(divided_stacks.contains(stack) ? UINT32_MAX : stack);
        by_object_[index].name.store(name, std::memory_order_relaxed);
      }
    }
  });
}

}  // namespace memprof::access
