#include "memprof/access/object_catalog.h"

namespace memprof::access {

Area ObjectCatalog::area(std::uint64_t owner, std::uint64_t address, std::uint64_t clock) {
  const Region region = attribution_.data_region(owner, address, clock);
  Area area{region.addresses, region.times, {.name = region.hint}};
  NamePool& names = attribution_.names();
  if (region.module != nullptr) {
    const bool in_kernel = owner == Attribution::kKernel;
    area.object = {.kind = in_kernel ? ObjectKind::kKernel : ObjectKind::kGlobal,
                   .name = in_kernel ? names.name("kernel") : region.hint,
                   .instance = region.module->index(),
                   .start = region.shift,
                   .module = region.module};
  } else if (names[region.dso].text == "[stack]") {
    area.object = {.kind = ObjectKind::kStack, .name = names.name("stack of thread 1")};
  } else if (names[region.dso].text == "[heap]" || names[region.dso].text == "[anon]") {
    area.object.kind = ObjectKind::kAnonymous;
  }
  return area;
}

}  // namespace memprof::access
