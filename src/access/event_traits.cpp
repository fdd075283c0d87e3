#include "memprof/access/event_traits.h"

#include <algorithm>
#include <array>

#include "memprof/abi/trace_records.h"
#include "memprof/base/text.h"
#include "memprof/decode/spe_metadata.h"

namespace memprof::access {
namespace {

using abi::AccessTypes;

// Event and unit mask, which are the low 16 bits of an Intel config.
constexpr std::uint64_t kIntelAuxLeader = 0x8203;
constexpr auto kIntelLoads = std::to_array<std::uint64_t>({0x01cd, 0x100b, 0x05d0});
constexpr auto kIntelStores = std::to_array<std::uint64_t>({0x02cd, 0x82d0, 0x06d0});

constexpr std::uint64_t kIbsCountsOperations = 1U << 19;
constexpr std::uint64_t kLatencyThresholdMask = 0xffff;

template <typename List>
bool is_among(const List& list, std::uint64_t value) {
  return std::ranges::find(list, value) != list.end();
}

std::string pmu_of(const perfdata::Event& event, const perfdata::Features& features) {
  const auto pmu = features.pmu_names.find(event.attr.type);
  return pmu != features.pmu_names.end() ? pmu->second : event.name.substr(0, event.name.find('/'));
}

// A file need not name its PMUs, but a trace's description has the type of the one that wrote it.
// That comes before the first sample or trace.
std::optional<std::uint32_t> unnamed_spe_type(const perfdata::Recording& recording) {
  const auto is_unnamed = [&](const perfdata::Event& event) {
    return event.attr.type > abi::kTypeRaw &&
           !recording.features().pmu_names.contains(event.attr.type);
  };
  std::optional<std::uint32_t> type;
  if (recording.settings() || std::ranges::none_of(recording.events(), is_unnamed)) {
    return type;
  }
  bool is_past = false;
  const auto on_record = [&](abi::RecordView record, std::uint64_t /*offset*/) {
    is_past |= record.type() == abi::RecordType::kAuxtrace;
    const auto info = record.type() == abi::RecordType::kAuxtraceInfo
                          ? abi::decode_auxtrace_info(record)
                          : std::nullopt;
    if (const auto metadata = info ? decode::read_spe_metadata(*info) : std::nullopt) {
      type = metadata->pmu_type;
    }
  };
  recording.scan({.on_record = on_record,
                  .on_samples = [&](unsigned /*worker*/,
                                    const auto& block) { is_past |= !block.starts.empty(); },
                  .stops_at = [&](std::uint64_t /*offset*/) { return is_past || type; }});
  return type;
}

std::string inferred_backend(const perfdata::Event& event, const perfdata::Features& features,
                             std::optional<std::uint32_t> spe_type) {
  const abi::EventAttr& attr = event.attr;
  const std::string pmu = pmu_of(event, features);
  if (pmu.starts_with("arm_spe") || attr.type == spe_type) {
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

void add_intel_facts(const abi::EventAttr& attr, EventTraits& kind) {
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

// Zen 3's IBS cannot say where a line came from.
bool is_zen3(const perfdata::Features& features) {
  const auto parts = split(features.cpu_id, ',');
  if (parts.size() < 3 || parts[0] != "AuthenticAMD" || parts[1] != "25") {
    return false;
  }
  const std::uint64_t model = parse_unsigned(parts[2]).value_or(0);
  return model < 0x10 || (model >= 0x20 && model < 0x60);
}

void add_backend_facts(const perfdata::Features& features, EventTraits& kind) {
  const bool is_ibs = kind.backend == "amd-ibs";
  const bool is_spe = kind.backend == "arm-spe";
  if (kind.samples_memory()) {
    kind.levels = kind.in_bursts ? LevelSource::kTiming : LevelSource::kHardware;
  }
  if (is_ibs || kind.in_bursts) {
    kind.dialect = is_ibs ? SourceDialect::kIbs : SourceDialect::kTimed;
  }
  kind.samples_any_instruction = kind.times_only_misses = kind.ldlat_drops_stores = is_ibs;
  kind.is_trace = kind.may_report_peer = kind.ldlat_applies_to_stores = is_spe;
  kind.reports_hitm =
      kind.backend == "intel" || kind.backend == "power" || (is_ibs && !is_zen3(features));
}

// IBS, SPE and Power tag an instruction and report that one, and a fault stops at its cause. Other
// counters interrupt some instructions late, unless the processor is asked to note the place.
bool has_exact_ip(const EventTraits& kind, const abi::EventAttr& attr) {
  constexpr unsigned kPrecisionWithoutSkid = 2;
  return (kind.samples_memory() && kind.backend != "intel") ||
         attr.precise_ip >= kPrecisionWithoutSkid ||
         (attr.type == abi::kTypeSoftware && attr.samples(abi::kSampleAddr));
}

EventTraits kind_of(const perfdata::Recording& recording, std::size_t index,
                    std::optional<std::uint32_t> spe_type) {
  const perfdata::Event& event = recording.events()[index];
  const auto& settings = recording.settings();
  EventTraits kind{.name = event.name};
  if (event.attr.type == abi::kTypeSoftware && event.attr.config == abi::kSoftwareDummy) {
    kind.reported = false;
    return kind;
  }
  kind.backend =
      settings ? settings->backend : inferred_backend(event, recording.features(), spe_type);
  kind.has_exact_ip = has_exact_ip(kind, event.attr);
  // The probe's accesses have a clock's attribute too, since perf knows no better one.
  kind.in_bursts = kind.backend == "probe" && index == 0;
  kind.is_clock =
      !kind.in_bursts && event.attr.type == abi::kTypeSoftware &&
      (event.attr.config == abi::kSoftwareCpuClock || event.attr.config == abi::kSoftwareTaskClock);
  const bool is_retuned = kind.counts_events() && event.attr.freq;
  kind.period_may_vary = is_retuned && event.attr.samples(abi::kSamplePeriod);
  kind.lacks_periods = is_retuned && !kind.period_may_vary;
  kind.is_tick = kind.is_clock && kind.samples_memory();
  if (kind.is_tick) {
    kind.skips_kernel_time = event.attr.exclude_kernel && kind.backend != "probe";
    if (kind.backend == "probe" && event.ids.size() == 2) {
      kind.timer_id = event.ids.back();
    }
    return kind;
  }
  add_backend_facts(recording.features(), kind);
  kind.picks_by_cycles =
      kind.samples_any_instruction && (event.attr.config & kIbsCountsOperations) == 0;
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

std::uint64_t fixed_period(const abi::EventAttr& attr) {
  return attr.freq ? 1 : std::max<std::uint64_t>(attr.sample_period, 1);
}

std::vector<EventTraits> event_traits(const perfdata::Recording& recording) {
  std::vector<EventTraits> kinds;
  EventTraits* first_spe = nullptr;
  const std::optional<std::uint32_t> spe_type = unnamed_spe_type(recording);
  kinds.reserve(recording.events().size());
  for (std::size_t index = 0; index < recording.events().size(); ++index) {
    EventTraits& kind = kinds.emplace_back(kind_of(recording, index, spe_type));
    // A trace does not say which SPE unit wrote it, so the first event stands for all.
    if (kind.is_trace && first_spe != nullptr) {
      kind.reported = false;
      first_spe->name =
          "arm_spe" + kind.name.substr(std::min(kind.name.find('/'), kind.name.size()));
    } else if (kind.is_trace) {
      first_spe = &kind;
    }
  }
  return kinds;
}

}  // namespace memprof::access
