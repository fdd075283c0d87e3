#include "data/heap_sites.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "data/allocation_frames.h"
#include "memprof/access/field_catalog.h"
#include "memprof/base/text.h"
#include "memprof/types/field_name.h"

namespace memprof::access {
namespace {

using Role = AllocationFrame::Role;
using CallKey = std::pair<std::uint32_t, std::uint64_t>;

CallKey key_of(const Call& call) {
  return {call.module != nullptr ? call.module->index() + 1 : 0, call.return_address};
}

}  // namespace

// The allocations that share a name. It gives a size only if that is the size of all.
struct SiteFamily {
  std::string where;  // "at world.cc:40"; empty for the blocks of thread-local storage
  std::string type;   // empty if it is not stated
  timeline::Range amounts = timeline::Range::inverted();  // elements of the type, or else bytes
  NameId name = kNoName;

  std::string text() const {
    if (where.empty()) {
      return "thread-local storage";
    }
    const bool is_uniform = amounts.first == amounts.last;
    const std::string what = type.empty() ? (is_uniform ? size_text(amounts.last) : "various sizes")
                             : !is_uniform       ? type + "[]"
                             : amounts.last == 1 ? type
                                                 : fmt::format("{}[{}]", type, amounts.last);
    return fmt::format("{} allocated {}", what, where);
  }
};

class HeapSites::Builder {
 public:
  Builder(Attribution& attribution, const heap::ObjectIndex& allocations, std::deque<Site>& sites)
      : attribution_(attribution),
        names_(attribution.names()),
        allocations_(allocations),
        sites_(sites),
        by_stack_(allocations.stacks().size()) {}

  std::vector<Named> name_objects() {
    std::vector<Named> named;
    std::vector<SiteFamily*> families;
    for (const perfdata::HeapObject& object : allocations_.objects()) {
      Chosen& chosen = chosen_for(object.stack);
      named.push_back({chosen.site});
      families.push_back(&join_family(chosen, object.size));
      // Sizes that were not sampled in this run may be in the next.
      if (object.stack < by_stack_.size() &&
          allocations_.stacks()[object.stack].largest_size != 0) {
        join_family(chosen, allocations_.stacks()[object.stack].smallest_size);
        join_family(chosen, allocations_.stacks()[object.stack].largest_size);
      }
    }
    for (auto& [key, family] : families_) {
      family.name = names_.name(family.text());
    }
    for (std::size_t index = 0; index < named.size(); ++index) {
      named[index].name = families[index]->name;
    }
    return named;
  }

 private:
  struct Chosen {
    const Site* site = nullptr;
    std::string where;
    CallKey call;  // where there is no source line to tell the calls of one function apart
    types::SiteType type;
    bool is_thread_local = false;  // the loader made it, for a library that came late
    SiteFamily* typed = nullptr;
    SiteFamily* untyped = nullptr;
  };

  SiteFamily& join_family(Chosen& chosen, std::uint64_t size) {
    if (chosen.is_thread_local) {
      return families_[{}];
    }
    const std::uint64_t count = chosen.type.type != nullptr ? chosen.type.count_in(size) : 0;
    SiteFamily*& family = count != 0 ? chosen.typed : chosen.untyped;
    if (family == nullptr) {
      const std::string type = count != 0 ? types::payload_of(*chosen.type.type).name : "";
      family =
          &families_.try_emplace({chosen.where, chosen.call, type}, SiteFamily{chosen.where, type})
               .first->second;
    }
    const std::uint64_t amount = count != 0 ? count : size;
    family->amounts.widen_to({amount, amount});
    return *family;
  }

  Chosen& chosen_for(std::uint32_t stack) {
    if (stack >= by_stack_.size()) {
      return chosen_for(std::vector<Call>());
    }
    if (by_stack_[stack] == nullptr) {
      by_stack_[stack] = &chosen_for(calls_of(allocations_.stacks()[stack]));
    }
    return *by_stack_[stack];
  }

  Chosen& chosen_for(std::vector<Call> calls) {
    std::vector<CallKey> key(calls.size());
    std::ranges::transform(calls, key.begin(), key_of);
    Chosen& chosen = by_calls_[std::move(key)];
    if (chosen.site == nullptr) {
      Site& site = sites_.emplace_back(Site{.calls = std::move(calls)});
      chosen.site = &site;
      choose(site, chosen);
      // An array of bytes may hold anything, and its size says more.
      if (const types::SiteType stated = site_type(site);
          stated.type != nullptr && stated.type->kind != types::TypeKind::kByte) {
        chosen.type = stated;
      }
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
      for (const AllocationFrame& frame : frames_of(each)) {
        if (frame.role == Role::kOwn) {
          describe(each, frame, site, chosen);
          return;
        }
        chosen.is_thread_local |= frame.function.starts_with("__tls_get_addr");
        if (best == nullptr || frame.role == Role::kWrapper) {
          std::tie(call, best) = std::pair(&each, &frame);
        }
      }
    }
    describe(call != nullptr ? *call : Call{}, best != nullptr ? *best : AllocationFrame{}, site,
             chosen);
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
    chosen.where = fmt::format("{} {}", link, location);
    site.location = names_.name(std::move(location));
    site.function = frame.function.empty() ? kNoName : names_.name(frame.function);
  }

  Attribution& attribution_;
  NamePool& names_;
  const heap::ObjectIndex& allocations_;
  std::deque<Site>& sites_;
  std::vector<Chosen*> by_stack_;
  std::map<std::vector<CallKey>, Chosen> by_calls_;
  std::map<CallKey, std::vector<AllocationFrame>> frames_;
  std::map<std::tuple<std::string, CallKey, std::string>, SiteFamily> families_;
};

HeapSites::HeapSites(Attribution& attribution, const heap::ObjectIndex& allocations)
    : by_object_(Builder(attribution, allocations, sites_).name_objects()) {}

}  // namespace memprof::access
