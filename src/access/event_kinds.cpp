#include "memprof/access/event_kinds.h"

#include <algorithm>
#include <array>

namespace memprof::access {
namespace {

using abi::AccessTypes;

// Event and unit mask, which are the low 16 bits of an Intel config.
constexpr std::uint64_t kIntelAuxLeader = 0x8203;
constexpr auto kIntelLoads = std::to_array<std::uint64_t>({0x01cd, 0x100b, 0x05d0});
constexpr auto kIntelStores = std::to_array<std::uint64_t>({0x02cd, 0x82d0, 0x06d0});

constexpr std::uint64_t kLatencyThresholdMask = 0xffff;

template <typename List>
bool is_among(const List& list, std::uint64_t value) {
  return std::ranges::find(list, value) != list.end();
}

std::string pmu_of(const perfdata::Event& event, const perfdata::Features& features) {
  const auto pmu = features.pmu_names.find(event.attr.type);
  return pmu != features.pmu_names.end() ? pmu->second : event.name.substr(0, event.name.find('/'));
}

std::string inferred_backend(const perfdata::Event& event, const perfdata::Features& features) {
  const abi::EventAttr& attr = event.attr;
  const std::string pmu = pmu_of(event, features);
  if (pmu.starts_with("arm_spe")) {
    return "arm-spe";
  }
  if (!attr.samples(abi::kSampleDataSrc) || attr.type < abi::kTypeRaw) {
    return "";
  }
  if (pmu == "ibs_op") {
    return "amd-ibs";
  }
  if (features.architecture.starts_with("ppc")) {
    return "power";
  }
  // A cut file has lost the name of its processor, but only Intel's have precise raw events.
  const bool intel = features.cpu_id.starts_with("GenuineIntel") || features.cpu_id.empty();
  const std::uint64_t code = attr.config & 0xffff;
  const bool known = is_among(kIntelLoads, code) || is_among(kIntelStores, code);
  return intel && (known || code == kIntelAuxLeader || attr.precise_ip != 0) ? "intel" : "";
}

void add_intel_facts(const abi::EventAttr& attr, EventKind& kind) {
  const std::uint64_t code = attr.config & 0xffff;
  if (code == kIntelAuxLeader) {
    kind.reported = false;
  } else if (is_among(kIntelLoads, code)) {
    kind.direction = AccessTypes::kLoads;
    kind.ldlat_cycles = attr.config1 & kLatencyThresholdMask;
  } else if (is_among(kIntelStores, code)) {
    kind.direction = AccessTypes::kStores;
  }
}

EventKind kind_of(const perfdata::Recording& recording, std::size_t index) {
  const perfdata::Event& event = recording.events()[index];
  const auto& settings = recording.settings();
  EventKind kind{.name = event.name};
  if (event.attr.type == abi::kTypeSoftware && event.attr.config == abi::kSoftwareDummy) {
    kind.reported = false;
    return kind;
  }
  kind.backend = settings ? settings->backend : inferred_backend(event, recording.features());
  kind.samples_any_instruction = kind.backend == "amd-ibs" || kind.backend == "timer";
  kind.in_bursts = kind.backend == "probe" && index == 0;
  kind.measures_cpu_time =
      !kind.in_bursts && event.attr.type == abi::kTypeSoftware &&
      (event.attr.config == abi::kSoftwareCpuClock || event.attr.config == abi::kSoftwareTaskClock);
  kind.is_tick = kind.backend == "probe" && index != 0;
  if (kind.is_tick) {
    return kind;
  }
  if (kind.backend == "intel") {
    add_intel_facts(event.attr, kind);
  }
  if (settings) {
    if (const auto found = settings->directions.find(index); found != settings->directions.end()) {
      kind.direction = found->second;
    }
    if (!kind.ldlat_cycles && kind.direction != AccessTypes::kStores) {
      kind.ldlat_cycles = settings->ldlat_cycles;
    }
  } else if (kind.backend == "amd-ibs" || kind.backend == "arm-spe") {
    kind.ldlat_cycles = (kind.backend == "amd-ibs" ? event.attr.config1 & 0xfff
                                                   : event.attr.config2 & kLatencyThresholdMask);
  }
  if (kind.ldlat_cycles == 0) {
    kind.ldlat_cycles.reset();
  }
  return kind;
}

}  // namespace

std::vector<EventKind> event_kinds(const perfdata::Recording& recording) {
  std::vector<EventKind> kinds;
  EventKind* first_spe = nullptr;
  kinds.reserve(recording.events().size());
  for (std::size_t index = 0; index < recording.events().size(); ++index) {
    EventKind& kind = kinds.emplace_back(kind_of(recording, index));
    // A trace does not say which SPE unit wrote it, so the first event stands for all.
    if (kind.backend == "arm-spe" && first_spe != nullptr) {
      kind.reported = false;
      first_spe->name =
          "arm_spe" + kind.name.substr(std::min(kind.name.find('/'), kind.name.size()));
    } else if (kind.backend == "arm-spe") {
      first_spe = &kind;
    }
  }
  return kinds;
}

}  // namespace memprof::access
