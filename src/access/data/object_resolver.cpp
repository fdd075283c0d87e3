#include "memprof/access/object_resolver.h"

#include <algorithm>

#include "data/variables.h"

namespace memprof::access {

DataObject ObjectResolver::find(const Access& access, Naming naming) {
  if (access.addr == 0) {
    return {};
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
      return catalog_.allocation(found.index, naming);
    }
  }
  DataObject object = area.object;
  if (area.variables != nullptr) {
    area.variables->narrow(object, access.addr, naming);
  }
  return object;
}

void ObjectResolver::names(Batch batch, std::span<std::uint64_t> out, Naming naming) {
  std::ranges::transform(batch, out.begin(),
                         [&](const Access& access) { return find(access, naming).name; });
}

}  // namespace memprof::access
