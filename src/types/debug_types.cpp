#include "memprof/types/debug_types.h"

namespace memprof::types {

class DebugTypes::Reader {};

DebugTypes::DebugTypes(const symbols::Binary& binary) : binary_(binary) {}
DebugTypes::~DebugTypes() = default;

InstructionType DebugTypes::instruction(std::uint64_t) { return {}; }
ResultUse DebugTypes::result_use(std::uint64_t) { return {}; }
const Type* DebugTypes::global(std::uint64_t, std::optional<std::uint64_t>) { return nullptr; }
const Type* DebugTypes::thread_local_at(std::uint64_t, std::optional<std::uint64_t>) {
  return nullptr;
}
SiteType site_type(std::span<const AllocatingCall>) { return {}; }

}  // namespace memprof::types
