#include "memprof/access/object_resolver.h"

#include <algorithm>

namespace memprof::access {

DataObject ObjectResolver::find(const Access& access) {
  if (access.addr == 0) {
    return {};
  }
  const std::uint64_t owner = Attribution::owner_of(access, access.addr);
  DataObject object = areas_
                          .get(owner, access.addr, access.clock,
                               [&] { return catalog_.area(owner, access.addr, access.clock); })
                          .object;
  if (object.module != nullptr) {
    const std::uint64_t place = access.addr - object.start + object.place;
    const auto variable = object.module->variable_at(place);
    object.name = variable ? variable->name : object.name;
    object.place = variable ? variable->start : place;
    object.start = access.addr - (place - object.place);
    object.size = variable ? variable->size : 0;
  }
  return object;
}

void ObjectResolver::find(Batch batch, std::span<DataObject> out) {
  std::ranges::transform(batch, out.begin(), [&](const Access& access) { return find(access); });
}

void ObjectResolver::names(Batch batch, std::span<std::uint64_t> out) {
  std::ranges::transform(batch, out.begin(),
                         [&](const Access& access) { return find(access).name; });
}

}  // namespace memprof::access
