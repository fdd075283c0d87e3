#include <array>
#include <string_view>

#include <fmt/core.h>

#include "description.h"

namespace memprof::perfdata {

std::string default_event_name(const abi::EventAttr& attr, const Features& features) {
  constexpr auto kHardware = std::to_array<std::string_view>(
      {"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"});
  constexpr auto kSoftware = std::to_array<std::string_view>(
      {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
       "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"});
  if (attr.type == abi::kTypeHardware && attr.config < kHardware.size()) {
    return std::string(kHardware.at(attr.config));
  }
  if (attr.type == abi::kTypeSoftware && attr.config < kSoftware.size()) {
    return std::string(kSoftware.at(attr.config));
  }
  const auto pmu = features.pmu_names.find(attr.type);
  return pmu != features.pmu_names.end()
             ? fmt::format("{}/config={:#x}/", pmu->second, attr.config)
             : fmt::format("type {} config {:#x}", attr.type, attr.config);
}

}  // namespace memprof::perfdata
