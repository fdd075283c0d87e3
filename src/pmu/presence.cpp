#include "memprof/pmu/presence.h"

#include <algorithm>

#include <fmt/core.h>

#include "memprof/base/text.h"

namespace memprof::pmu {
namespace {

// An Arm core says in its PMCEID registers which of these it has, and Linux lists only those.
bool is_arm_common_event(std::uint64_t code) { return (code & ~std::uint64_t{0x403f}) == 0; }

bool sysfs_lists_code(const Pmu& pmu, std::uint64_t code) {
  constexpr std::string_view kPrefix = "event=";
  return std::ranges::any_of(pmu.aliases, [&](const Alias& alias) {
    return alias.terms.starts_with(kPrefix) &&
           parse_unsigned(alias.terms.substr(kPrefix.size())) == code;
  });
}

// The sysfs event without which an Intel core lacks the facility that `event` uses.
const char* needed_intel_alias(const Event& event) {
  constexpr std::uint64_t kSlots = 0x0400;
  constexpr std::uint64_t kMetricBit = 0x8000;
  const std::uint64_t code = event.encoding.config[0] & 0xffff;
  if (code == kSlots || (code & (kMetricBit | 0xff)) == kMetricBit) {
    return "slots";
  }
  return event.alias.terms.find("ldlat=") != std::string::npos ? "mem-loads" : nullptr;
}

}  // namespace

std::optional<std::string> why_absent(const Catalog& catalog, const Event& event) {
  if (event.origin != Origin::kTable || !event.pmu->is_core) {
    return std::nullopt;
  }
  const Pmu& pmu = *event.pmu;
  const std::uint64_t code = event.encoding.config[0];
  if (catalog.cpu().architecture == host::Architecture::kArm64 && is_arm_common_event(code) &&
      !pmu.aliases.empty() && !sysfs_lists_code(pmu, code)) {
    return fmt::format(
        "sysfs does not list it for {}: the core lacks it, or Linux has no name for it", pmu.name);
  }
  const char* needed = catalog.cpu().is_intel() ? needed_intel_alias(event) : nullptr;
  if (needed != nullptr && pmu.find_alias(needed) == nullptr) {
    return fmt::format("it needs the hardware behind {}, which sysfs does not list for {}", needed,
                       pmu.name);
  }
  return std::nullopt;
}

}  // namespace memprof::pmu
