#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "memprof/base/text.h"
#include "note_codec.h"

namespace memprof::perfdata {
namespace {

constexpr std::string_view kEndingKey = "ending.";

constexpr std::array<std::pair<const char*, std::uint64_t LevelTimes::*>, 12> kLevelTimeKeys{{
    {"limit.l2", &LevelTimes::l2_limit},
    {"limit.l2_or_l3", &LevelTimes::l2_or_l3_limit},
    {"limit.l3", &LevelTimes::l3_limit},
    {"limit.l3_or_ram", &LevelTimes::l3_or_ram_limit},
    {"limit.ram", &LevelTimes::ram_limit},
    {"median.l2", &LevelTimes::l2_median},
    {"median.l3", &LevelTimes::l3_median},
    {"median.ram", &LevelTimes::ram_median},
    {"ticks_per_us", &LevelTimes::ticks_per_microsecond},
    {"locked_hit", &LevelTimes::locked_hit},
    {"scan.dense", &LevelTimes::dense_scan},
    {"scan.skipping", &LevelTimes::skipping_scan},
}};
// A file need not have those that follow.
constexpr std::size_t kRequiredLevelTimes = 9;

constexpr std::array<std::pair<const char*, std::uint64_t BurstCounts::*>, 5> kBurstCountKeys{{
    {"untimed", &BurstCounts::untimed},
    {"cold", &BurstCounts::cold},
    {"without_decoder", &BurstCounts::without_decoder},
    {"unnamed_accesses", &BurstCounts::unnamed_accesses},
    {"unnamed_ticks", &BurstCounts::unnamed_ticks},
}};

BurstCounts burst_counts_from(const Pairs& pairs) {
  BurstCounts counts;
  for (const auto& [key, value] : pairs) {
    const std::uint64_t count = parse_unsigned(value).value_or(0);
    for (const auto& [name, member] : kBurstCountKeys) {
      if (key == name) {
        counts.*member = count;
      }
    }
    if (key.starts_with(kEndingKey)) {
      counts.by_ending[key.substr(kEndingKey.size())] = count;
    }
  }
  return counts;
}

}  // namespace

std::uint64_t BurstCounts::total() const {
  std::uint64_t sum = 0;
  for (const auto& [ending, count] : by_ending) {
    sum += count;
  }
  return sum;
}

std::vector<UnsampledProcess> standing_entries(std::vector<UnsampledProcess> entries) {
  std::ranges::stable_sort(entries, {}, &UnsampledProcess::time);
  std::unordered_map<std::uint32_t, UnsampledProcess*> latest;
  for (UnsampledProcess& entry : entries) {
    UnsampledProcess* before = std::exchange(latest[entry.pid], &entry);
    if (before != nullptr && entry.program.empty()) {
      before->program.clear();
    }
  }
  std::erase_if(entries, [](const UnsampledProcess& entry) { return entry.program.empty(); });
  return entries;
}

void add_level_times(Pairs& pairs, const LevelTimes& times) {
  for (const auto& [key, member] : kLevelTimeKeys) {
    pairs[key] = std::to_string(times.*member);
  }
}

std::optional<LevelTimes> level_times_from(const Pairs& pairs) {
  LevelTimes times;
  for (std::size_t index = 0; index < kLevelTimeKeys.size(); ++index) {
    const auto& [key, member] = kLevelTimeKeys.at(index);
    const auto found = pairs.find(key);
    const auto value = found != pairs.end() ? parse_unsigned(found->second) : std::nullopt;
    if (!value && index < kRequiredLevelTimes) {
      return std::nullopt;
    }
    times.*member = value.value_or(0);
  }
  return times;
}

void encode_burst_counts(ByteBuffer& out, const BurstCounts& counts) {
  Pairs pairs;
  for (const auto& [key, member] : kBurstCountKeys) {
    pairs[key] = std::to_string(counts.*member);
  }
  for (const auto& [ending, count] : counts.by_ending) {
    pairs[std::string(kEndingKey) + ending] = std::to_string(count);
  }
  encode_note(out, NoteKind::kBursts, [&] { put_pairs(out, pairs); });
}

void encode_level_times(ByteBuffer& out, const LevelTimes& times) {
  Pairs pairs;
  add_level_times(pairs, times);
  encode_note(out, NoteKind::kLevelTimes, [&] { put_pairs(out, pairs); });
}

void encode_unsampled_process(ByteBuffer& out, const UnsampledProcess& process) {
  encode_note(out, NoteKind::kUnsampled, [&] {
    out.put(process.time);
    out.put(process.pid);
    put_string(out, process.reason);
    put_string(out, process.program);
    out.put(std::uint32_t{process.has_timer});
  });
}

void read_probe_note(NoteKind kind, ByteCursor& cursor, ProbeNotes& notes) {
  if (kind == NoteKind::kBursts) {
    notes.bursts = burst_counts_from(read_pairs(cursor));
  } else if (kind == NoteKind::kLevelTimes) {
    notes.level_times = level_times_from(read_pairs(cursor));
  } else if (kind == NoteKind::kUnsampled) {
    UnsampledProcess process;
    process.time = cursor.read<std::uint64_t>();
    process.pid = cursor.read<std::uint32_t>();
    process.reason = read_string(cursor);
    process.program = read_string(cursor);
    process.has_timer =
        cursor.rest().size() >= sizeof(std::uint32_t) && cursor.read<std::uint32_t>() != 0;
    if (cursor.ok()) {
      notes.unsampled.push_back(std::move(process));
    }
  }
}

}  // namespace memprof::perfdata
