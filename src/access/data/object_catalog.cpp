#include "memprof/access/object_catalog.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <ranges>

#include <fmt/format.h>

#include "data/heap_sites.h"
#include "data/thread_areas.h"
#include "data/variables.h"
#include "memprof/base/text.h"
#include "memprof/heap/object_index.h"

namespace memprof::access {
namespace {

using AreaKind = perfdata::ThreadArea::Kind;

template <typename MakeName>
NameId cached_name(std::atomic<NameId>& cache, MakeName make_name) {
  NameId name = cache.load(std::memory_order_relaxed);
  if (name == kNoName) {
    name = make_name();
    cache.store(name, std::memory_order_relaxed);
  }
  return name;
}

std::string stack_name(std::uint32_t thread_number) {
  return fmt::format("stack of thread {}", thread_number);
}

// The kernel merges neighbours and reports each step by which one grows, so exact sizes would
// scatter one mapping over many rows.
std::string size_class(std::uint64_t size) {
  constexpr std::uint64_t kSmallest = 1 << 20;
  const std::uint64_t least = std::bit_floor(std::min(size, std::uint64_t{1} << 62));
  return size < kSmallest ? "under " + size_text(kSmallest)
                          : fmt::format("of {} to {}", size_text(least), size_text(2 * least));
}

ObjectKind kind_of_mapping(std::string_view path) {
  return path == "[stack]"                           ? ObjectKind::kStack
         : is_anonymous(path) || path.front() == '[' ? ObjectKind::kAnonymous
                                                     : ObjectKind::kFile;
}

}  // namespace

struct ObjectCatalog::ModuleVariables {
  struct LazyVariables {
    std::once_flag once;
    std::optional<Variables> variables;
  };

  LazyVariables globals;
  LazyVariables thread_locals;
};

ObjectCatalog::ObjectCatalog(Attribution& attribution, const History& history)
    : attribution_(attribution),
      names_(attribution.names()),
      heap_(history.notes.heap),
      threads_(std::make_unique<ThreadAreas>(history.task_events, history.notes.thread_areas)),
      // The kernel is a module too. JIT code comes later, and has no variables.
      variables_(attribution.timeline().files().size() + 1),
      mapping_names_(attribution.timeline().mappings().size()),
      thread_area_names_(threads_->all().size()),
      kernel_name_(names_.name("kernel")) {}

ObjectCatalog::~ObjectCatalog() = default;

Variables* ObjectCatalog::variables_of(Module& module, ObjectKind kind) {
  if (module.binary() == nullptr) {
    return nullptr;
  }
  ModuleVariables& tables = variables_.at(module.index());
  auto& table = kind == ObjectKind::kThreadLocal ? tables.thread_locals : tables.globals;
  std::call_once(table.once, [&] { table.variables.emplace(module, kind, names_); });
  return &*table.variables;
}

Area ObjectCatalog::area(std::uint64_t owner, std::uint64_t address, std::uint64_t clock) {
  if (owner == Attribution::kKernel) {
    return kernel_area(address, clock);
  }
  const Region region = attribution_.data_region(owner, address, clock);
  Area area{region.addresses, region.times, {.name = region.hint}};
  if (owner == Attribution::kGuest) {
    return area;
  }
  if (region.module != nullptr) {
    area.object = {.kind = ObjectKind::kGlobal,
                   .name = region.hint,
                   .instance = region.module->index(),
                   .start = region.shift,
                   .module = region.module};
    area.variables = variables_of(*region.module, ObjectKind::kGlobal);
    return area;
  }
  const auto pid = static_cast<std::uint32_t>(owner);
  const timeline::Found of_thread = threads_->find(pid, address, clock);
  if (of_thread.index != timeline::kNone) {
    area = {of_thread.addresses, of_thread.times};
    name_thread_area(area, of_thread.index, clock);
  } else if (const auto mapping = attribution_.timeline().find(pid, address, clock).index;
             mapping != timeline::kNone) {
    area.object = mapped_object(mapping, region);
    area.is_shared = attribution_.timeline().mappings()[mapping].shared;
  }
  area.addresses.narrow_to(region.addresses);
  area.addresses.narrow_to(of_thread.addresses);
  area.times.narrow_to(region.times);
  area.times.narrow_to(of_thread.times);
  area.may_hold_allocations = of_thread.index == timeline::kNone && !heap_.objects.empty();
  if (area.may_hold_allocations) {
    index_allocations();
  }
  return area;
}

void ObjectCatalog::index_allocations() {
  std::call_once(allocations_indexed_,
                 [this] { allocations_ = std::make_unique<heap::ObjectIndex>(heap_); });
}

Area ObjectCatalog::kernel_area(std::uint64_t address, std::uint64_t clock) {
  const Region region = attribution_.data_region(Attribution::kKernel, address, clock);
  return {region.addresses,
          region.times,
          {.kind = ObjectKind::kKernel, .name = kernel_name_, .module = region.module},
          variables_of(*region.module, ObjectKind::kKernel)};
}

void ObjectCatalog::name_thread_area(Area& area, std::uint32_t index, std::uint64_t clock) {
  const ThreadAreas::Owned& owned = threads_->all()[index];
  const AreaKind kind = owned.area.kind;
  const NameId name = cached_name(thread_area_names_[index], [&] {
    return names_.name(kind == AreaKind::kStack        ? stack_name(owned.thread_number)
                       : kind == AreaKind::kDescriptor ? "thread control block"
                                                       : "thread-local storage");
  });
  area.object = {.kind = kind == AreaKind::kStack ? ObjectKind::kStack : ObjectKind::kThreadLocal,
                 .name = name,
                 .instance = index + 1,
                 .start = owned.area.start,
                 .size = owned.area.size};
  if (kind != AreaKind::kThreadLocal) {
    return;
  }
  const Region image = attribution_.data_region(owned.area.pid, owned.area.module_address, clock);
  area.times.narrow_to(image.times);
  if (image.module != nullptr) {
    area.object.module = image.module;
    area.variables = variables_of(*image.module, ObjectKind::kThreadLocal);
  }
}

DataObject ObjectCatalog::mapped_object(std::uint32_t index, const Region& region) {
  const timeline::Timeline& timeline = attribution_.timeline();
  const timeline::Mapping& mapping = timeline.mappings()[index];
  DataObject object{.kind = kind_of_mapping(timeline.files()[mapping.file].path),
                    .name = cached_name(mapping_names_[index],
                                        [&] { return mapping_name(mapping, region.dso); })};
  if (object.kind == ObjectKind::kFile) {
    object.instance = mapping.file + 1;
    object.start = mapping.start;
    object.size = mapping.end - mapping.start;
    object.place = mapping.file_offset;
  }
  return object;
}

NameId ObjectCatalog::mapping_name(const timeline::Mapping& mapping, NameId dso) const {
  const std::string& path = attribution_.timeline().files()[mapping.file].path;
  const ObjectKind kind = kind_of_mapping(path);
  if (kind == ObjectKind::kStack) {
    return names_.name(stack_name(1));
  }
  const std::string size = size_class(mapping.end - mapping.start);
  if (mapping.shared || path.starts_with("/SYSV")) {
    if (const std::string name = shared_memory_name(path); !name.empty()) {
      return names_.name(is_anonymous(path) ? fmt::format("{} {}", name, size) : name);
    }
  }
  if (kind == ObjectKind::kFile) {
    return names_.name(
        fmt::format("file {} from offset {:#x}", names_[dso].text, mapping.file_offset));
  }
  const std::string name = is_anonymous(path) ? "anonymous mapping " + size : path;
  const bool is_tracked = heap_.summary.tracked && path == "[heap]";
  return names_.name(is_tracked ? name + ", in no known allocation" : name);
}

timeline::Found ObjectCatalog::find_allocation(std::uint32_t pid, std::uint64_t address,
                                               std::uint64_t clock) const {
  return allocations_->find(pid, address, clock);
}

DataObject ObjectCatalog::allocation(std::uint32_t index, Naming naming) {
  if (!has_sites_.load(std::memory_order_acquire)) [[unlikely]] {
    std::call_once(sites_chosen_, [this] {
      sites_ = std::make_unique<HeapSites>(attribution_, *allocations_);
      has_sites_.store(true, std::memory_order_release);
    });
  }
  const perfdata::HeapObject& object = heap_.objects[index];
  const Site& site = sites_->site_of(index);
  return {.kind = ObjectKind::kHeap,
          .name = naming == Naming::kSite ? site.location : sites_->name_of(index),
          .instance = index + 1,
          .start = object.start,
          .size = object.size,
          .site = &site};
}

NameId ObjectCatalog::as_shared(NameId allocation) {
  return names_.name(fmt::format("shared memory: {}", names_[allocation].text));
}

std::vector<NameId> ObjectCatalog::partly_followed_sites() {
  std::map<NameId, std::size_t> objects_by_name;
  for (std::uint32_t index = 0; index < heap_.objects.size(); ++index) {
    if (heap_.stacks[heap_.objects[index].stack].is_partial) {
      index_allocations();
      ++objects_by_name[allocation(index, Naming::kObject).name];
    }
  }
  const auto keys = std::views::keys(objects_by_name);
  std::vector<NameId> names(keys.begin(), keys.end());
  std::ranges::sort(
      names, {}, [&](NameId name) { return std::pair(~objects_by_name[name], names_[name].text); });
  return names;
}

std::optional<ObjectCounts> ObjectCatalog::counts_of(NameId name) const {
  if (const auto counts = sites_ ? sites_->counts_of(name) : std::nullopt) {
    return counts;
  }
  ObjectCounts counts;
  for (const ModuleVariables& module : variables_) {
    if (!module.globals.variables) {
      continue;
    }
    for (const std::uint64_t size : module.globals.variables->sizes_of(name)) {
      counts.size = counts.allocations == 0 || counts.size == size ? size : 0;
      counts.live_objects = ++counts.allocations;
      counts.live_bytes = counts.allocated_bytes += size;
    }
  }
  return counts.live_bytes != 0 ? std::optional(counts) : std::nullopt;
}

DataObject ObjectResolver::find(const Access& access, Naming naming) {
  DataObject object;  // Every path returns this, so it is built in the caller's place.
  if (access.addr == 0) {
    return object;
  }
  const std::uint64_t owner = Attribution::owner_of(access, access.addr);
  const Area& area = areas_.get(owner, access.addr, access.data_clock, [&] {
    return catalog_.area(owner, access.addr, access.data_clock);
  });
  if (area.may_hold_allocations) {
    const timeline::Found& found = allocations_.get(owner, access.addr, access.data_clock, [&] {
      return catalog_.find_allocation(access.pid, access.addr, access.data_clock);
    });
    if (found.index != timeline::kNone) {
      object = catalog_.allocation(found.index, naming);
      if (area.is_shared && naming != Naming::kSite) {
        object.name =
            shared_names_.get(object.name, [&] { return catalog_.as_shared(object.name); });
      }
      return object;
    }
  }
  object = area.object;
  if (area.variables != nullptr) {
    area.variables->narrow(object, access.addr, naming);
  }
  return object;
}

}  // namespace memprof::access
