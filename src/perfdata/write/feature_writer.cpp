#include "feature_writer.h"

#include <algorithm>
#include <utility>

#include "memprof/abi/task_records.h"
#include "notes/note_codec.h"

namespace memprof::perfdata {
namespace {

template <typename List, typename PutOne>
void put_list(ByteBuffer& out, const List& list, PutOne put_one) {
  out.put(static_cast<std::uint32_t>(list.size()));
  for (const auto& item : list) {
    put_one(item);
  }
}

// Whole BUILD_ID records, which is also how a pipe carries them.
void put_build_ids(ByteBuffer& out, const std::map<std::string, std::string>& build_ids) {
  for (const auto& [path, id] : build_ids) {
    const bool kernel = (path.starts_with('[') && path != "[vdso]") || path.ends_with(".ko") ||
                        path.find(".ko.") != std::string::npos;
    const auto mode =
        static_cast<std::uint16_t>(kernel ? abi::CpuMode::kKernel : abi::CpuMode::kUser);
    const std::size_t start = out.size();
    out.put(abi::RecordHeader{});
    out.put(abi::kAbsent);
    abi::append_build_id_bytes(out, id);
    out.put(static_cast<std::uint32_t>(std::min(id.size() / 2, abi::kMaxBuildIdBytes)));
    out.append_terminated(path, kStringAlignment);
    out.append_zeros(4);
    out.patch(start, abi::RecordHeader{abi::RecordType::kBuildId,
                                       static_cast<std::uint16_t>(mode | abi::kMiscBuildIdSize),
                                       static_cast<std::uint16_t>(out.size() - start)});
  }
}

void put_cpu_topology(ByteBuffer& out, std::span<const CpuPlace> places) {
  std::map<std::uint32_t, CpuList> by_socket;
  std::map<std::pair<std::uint32_t, std::uint32_t>, CpuList> by_core;
  for (std::uint32_t cpu = 0; cpu < places.size(); ++cpu) {
    by_socket[places[cpu].socket].push_back(cpu);
    by_core[{places[cpu].socket, places[cpu].core}].push_back(cpu);
  }
  const auto put_siblings = [&](const auto& entry) {
    put_string(out, cpu_list_text(entry.second));
  };
  put_list(out, by_socket, put_siblings);
  put_list(out, by_core, put_siblings);
  out.append(std::as_bytes(places));
  // No lists of dies, and die 0 for each CPU. In a pipe, perf would take padding for this part.
  out.append_zeros(sizeof(std::uint32_t) * (1 + places.size()));
}

void put_caches(ByteBuffer& out, std::span<const Cache> caches) {
  out.put(std::uint32_t{1});
  put_list(out, caches, [&](const Cache& cache) {
    out.put(std::array{cache.level, cache.line_size, cache.sets, cache.ways});
    put_string(out, cache.type);
    put_string(out, cache.size);
    put_string(out, cache.cpus);
  });
}

void put_memory_topology(ByteBuffer& out, const Features& features) {
  out.put(std::uint64_t{1});
  out.put(features.memory_block_size);
  out.put(std::uint64_t{features.nodes.size()});
  for (const NumaNode& node : features.nodes) {
    const std::uint64_t bits =
        node.memory_blocks.empty() ? 0 : std::ranges::max(node.memory_blocks) + 1;
    std::vector<std::uint64_t> words(round_up(bits, 64) / 64);
    for (const std::uint64_t block : node.memory_blocks) {
      words[block / 64] |= std::uint64_t{1} << block % 64;
    }
    out.put(std::array<std::uint64_t, 3>{node.id, bits, bits});
    out.append(std::as_bytes(std::span(words)));
  }
}

void put_machine(FeatureSections& sections, const Features& features) {
  if (features.cpu_count != 0) {
    sections[Feature::kCpuCounts].put(std::array{features.cpu_count, features.online_cpu_count});
  }
  if (features.cpu_count != 0 && features.cpu_places.size() == features.cpu_count) {
    put_cpu_topology(sections[Feature::kCpuTopology], features.cpu_places);
  }
  if (!features.caches.empty()) {
    put_caches(sections[Feature::kCaches], features.caches);
  }
  if (!features.nodes.empty()) {
    ByteBuffer& out = sections[Feature::kNumaTopology];
    put_list(out, features.nodes, [&](const NumaNode& node) {
      out.put(node.id);
      out.put(std::array{node.total_kib, node.free_kib});
      put_string(out, cpu_list_text(node.cpus));
    });
  }
  if (features.memory_block_size != 0) {
    put_memory_topology(sections[Feature::kMemoryTopology], features);
  }
  if (!features.pmu_names.empty()) {
    ByteBuffer& out = sections[Feature::kPmuNames];
    put_list(out, features.pmu_names, [&](const auto& entry) {
      out.put(entry.first);
      put_string(out, entry.second);
    });
  }
}

void put_events(FeatureSections& sections, std::span<const Event> events,
                std::span<const EventGroup> groups) {
  ByteBuffer& names = sections[Feature::kEventNames];
  names.put(std::array{static_cast<std::uint32_t>(events.size()), events.front().attr.size});
  for (const Event& event : events) {
    names.append(attr_bytes(event.attr));
    names.put(std::uint32_t{0});  // The ids stand with the attributes, and may be thousands.
    put_string(names, event.name);
  }
  if (!groups.empty()) {
    ByteBuffer& out = sections[Feature::kGroups];
    put_list(out, groups, [&](const EventGroup& group) {
      put_string(out, "{anon_group}");
      out.put(group);
    });
  }
}

}  // namespace

Bytes attr_bytes(const abi::EventAttr& attr) { return bytes_of(attr).first(attr.size); }

FeatureSections encode_features(const Features& features, std::span<const Event> events,
                                const CaptureSettings& settings) {
  FeatureSections sections;
  for (const auto& [feature, text] : kTextFeatures) {
    if (!(features.*text).empty()) {
      put_string(sections[feature], features.*text);
    }
  }
  if (!features.command_line.empty()) {
    ByteBuffer& out = sections[Feature::kCommandLine];
    put_list(out, features.command_line, [&](const std::string& word) { put_string(out, word); });
  }
  if (!features.build_ids.empty()) {
    put_build_ids(sections[Feature::kBuildIds], features.build_ids);
  }
  put_machine(sections, features);
  put_events(sections, events, features.groups);

  ByteBuffer& caps = sections[Feature::kPmuCaps];
  caps.put(std::uint32_t{1});
  put_pairs(caps, settings_pairs(settings));
  put_string(caps, kSettingsPmuName);
  return sections;
}

}  // namespace memprof::perfdata
