#include "note_codec.h"

#include <array>
#include <utility>

#include <fmt/format.h>

#include "memprof/abi/sample.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"

namespace memprof::perfdata {
namespace {

constexpr std::string_view kDirectionKey = "direction.";
constexpr std::string_view kNoAddressKey = "no_address.";

constexpr auto kPageTrialNumbers =
    std::to_array<std::pair<const char*, std::uint64_t PageTrial::*>>({
        {"thp.page_bytes", &PageTrial::huge_page_bytes},
        {"thp.small_walk_ps", &PageTrial::small_walk_ps},
        {"thp.huge_walk_ps", &PageTrial::huge_walk_ps},
        {"thp.small_faults_ns", &PageTrial::small_faults_ns},
        {"thp.kept_small_faults_ns", &PageTrial::kept_small_faults_ns},
        {"thp.fastest_huge_fault_ns", &PageTrial::fastest_huge_fault_ns},
        {"thp.slowest_huge_fault_ns", &PageTrial::slowest_huge_fault_ns},
    });

struct PageEntry {
  std::uint32_t pid;
  std::uint32_t node;
  std::uint64_t time;
  std::uint64_t address;
  std::uint64_t page_size;
};

void check_version(std::uint64_t version) {
  if (version > kNotesVersion) {
    throw Error(fmt::format("the recording has format version {}, and this memprof reads up to {}",
                            version, kNotesVersion),
                "use a newer memprof");
  }
}

abi::AccessTypes types_from(std::string_view text) {
  return text == "load"    ? abi::AccessTypes::kLoads
         : text == "store" ? abi::AccessTypes::kStores
                           : abi::AccessTypes::kBoth;
}

std::string clocks_text(const ClockReading& clocks) {
  return fmt::format("{},{},{},{}", clocks.raw, clocks.monotonic, clocks.boot, clocks.real);
}

std::optional<ClockReading> clocks_from(std::string_view text) {
  std::vector<std::uint64_t> numbers;
  for (const std::string_view word : split(text, ',')) {
    numbers.push_back(parse_unsigned(word).value_or(0));
  }
  if (numbers.size() < 4) {
    return std::nullopt;
  }
  return ClockReading{numbers[0], numbers[1], numbers[2], numbers[3]};
}

void add_page_trial(Pairs& pairs, const PageTrial& trial) {
  if (trial.mode.empty()) {
    return;
  }
  pairs["thp.mode"] = trial.mode;
  pairs["thp.returns_free_pages"] = trial.returns_free_pages ? "1" : "0";
  for (const auto& [key, member] : kPageTrialNumbers) {
    if (trial.*member != 0) {
      pairs[key] = fmt::to_string(trial.*member);
    }
  }
}

PageTrial page_trial_from(const Pairs& pairs) {
  const auto value_of = [&](const char* key) { return pairs.contains(key) ? pairs.at(key) : ""; };
  PageTrial trial{.mode = value_of("thp.mode"),
                  .returns_free_pages = value_of("thp.returns_free_pages") == "1"};
  for (const auto& [key, member] : kPageTrialNumbers) {
    trial.*member = parse_unsigned(value_of(key)).value_or(0);
  }
  return trial;
}

CaptureCounts counts_from(const Pairs& pairs) {
  CaptureCounts counts{.page_trial = page_trial_from(pairs)};
  for (const auto& [key, value] : pairs) {
    const std::uint64_t count = parse_unsigned(value).value_or(0);
    if (key == "filtered") {
      counts.filtered = count;
    } else if (key == "command.status") {
      counts.command.status = count;
    } else if (key == "command.was_running") {
      counts.command.was_running = count != 0;
    } else if (key == "command.cpu_ns") {
      counts.command.cpu_ns = count;
    } else if (key == "command.ticked_ns") {
      counts.command.ticked_ns = count;
    } else if (key == "command.system_ns") {
      counts.command.system_ns = count;
    } else if (key == "command.user_ns") {
      counts.command.user_ns = count;
    } else if (key == "clocks") {
      counts.ended = clocks_from(value);
    } else if (key.starts_with(kNoAddressKey)) {
      counts.no_address[key.substr(kNoAddressKey.size())] = count;
    }
  }
  return counts;
}

}  // namespace

void put_pairs(ByteBuffer& out, const Pairs& pairs) {
  out.put(static_cast<std::uint32_t>(pairs.size()));
  for (const auto& [key, value] : pairs) {
    put_string(out, key);
    put_string(out, value);
  }
}

Pairs read_pairs(ByteCursor& cursor) {
  Pairs pairs;
  read_list(cursor, [&] {
    const std::string key = read_string(cursor);
    pairs[key] = read_string(cursor);
  });
  return pairs;
}

Pairs settings_pairs(const CaptureSettings& settings) {
  Pairs pairs{{"version", fmt::to_string(kNotesVersion)},
              {"backend", settings.backend},
              {"types", std::string(abi::access_types_text(settings.types))},
              {"target", settings.target.substr(0, kLongestTarget)},
              {"boot_id", settings.boot_id}};
  if (settings.ldlat_cycles) {
    pairs["ldlat"] = fmt::to_string(*settings.ldlat_cycles);
  }
  if (settings.ticks_per_burst != 1) {
    pairs["ticks_per_burst"] = fmt::to_string(settings.ticks_per_burst);
  }
  if (settings.level_times) {
    add_level_times(pairs, *settings.level_times);
  }
  if (settings.notes_stalls) {
    pairs["notes_stalls"] = "1";
  }
  if (settings.began) {
    pairs["clocks"] = clocks_text(*settings.began);
  }
  for (const auto& [event, direction] : settings.directions) {
    pairs[fmt::format("{}{}", kDirectionKey, event)] = abi::access_types_text(direction);
  }
  return pairs;
}

CaptureSettings settings_from(const Pairs& pairs) {
  CaptureSettings settings{.level_times = level_times_from(pairs)};
  for (const auto& [key, value] : pairs) {
    if (key == "version") {
      check_version(parse_unsigned(value).value_or(0));
    } else if (key == "backend") {
      settings.backend = value;
    } else if (key == "types") {
      settings.types = types_from(value);
    } else if (key == "target") {
      settings.target = value;
    } else if (key == "boot_id") {
      settings.boot_id = value;
    } else if (key == "ldlat") {
      settings.ldlat_cycles = parse_unsigned(value);
    } else if (key == "ticks_per_burst") {
      settings.ticks_per_burst = parse_unsigned(value).value_or(1);
    } else if (key == "notes_stalls") {
      settings.notes_stalls = value == "1";
    } else if (key == "clocks") {
      settings.began = clocks_from(value);
    } else if (key.starts_with(kDirectionKey)) {
      if (const auto event = parse_unsigned(key.substr(kDirectionKey.size()))) {
        settings.directions[*event] = types_from(value);
      }
    }
  }
  return settings;
}

void encode_settings_note(ByteBuffer& out, const CaptureSettings& settings) {
  encode_note(out, NoteKind::kSettings, [&] { put_pairs(out, settings_pairs(settings)); });
}

void encode_counts_note(ByteBuffer& out, const CaptureCounts& counts) {
  Pairs pairs{{"filtered", fmt::to_string(counts.filtered)}};
  for (const auto& [reason, count] : counts.no_address) {
    pairs[std::string(kNoAddressKey) + reason] = fmt::to_string(count);
  }
  if (counts.command.status) {
    pairs["command.status"] = fmt::to_string(*counts.command.status);
  }
  if (counts.command.was_running) {
    pairs["command.was_running"] = "1";
  }
  if (counts.command.cpu_ns != 0) {
    pairs["command.cpu_ns"] = fmt::to_string(counts.command.cpu_ns);
    pairs["command.ticked_ns"] = fmt::to_string(counts.command.ticked_ns);
  }
  if (counts.command.system_ns != 0) {
    pairs["command.system_ns"] = fmt::to_string(counts.command.system_ns);
  }
  if (counts.command.user_ns) {
    pairs["command.user_ns"] = fmt::to_string(*counts.command.user_ns);
  }
  if (counts.ended) {
    pairs["clocks"] = clocks_text(*counts.ended);
  }
  add_page_trial(pairs, counts.page_trial);
  encode_note(out, NoteKind::kCounts, [&] { put_pairs(out, pairs); });
}

void encode_pages_notes(ByteBuffer& out, std::span<const PageFacts> pages) {
  encode_list_notes(out, NoteKind::kPages, pages, sizeof(PageEntry), [&](const PageFacts& page) {
    out.put(PageEntry{page.pid, page.node.value_or(abi::kAbsent), page.time, page.address,
                      page.page_size});
  });
}

void encode_thread_area_notes(ByteBuffer& out, std::span<const ThreadArea> areas) {
  static_assert(sizeof(ThreadArea) == 48);
  encode_list_notes(out, NoteKind::kThreadAreas, areas);
}

void encode_stall_notes(ByteBuffer& out, std::span<const StallEvidence> evidence) {
  static_assert(sizeof(StallEvidence) == 96);
  encode_list_notes(out, NoteKind::kStalls, evidence);
}

void encode_line_note(ByteBuffer& out, const BurstLines& burst) {
  encode_note(out, NoteKind::kLines, [&] {
    out.put(burst.pid);
    out.put(burst.tid);
    out.put(burst.time);
    out.put(std::uint64_t{burst.lines.size()});
    out.append(std::as_bytes(std::span(burst.lines)));
  });
}

void encode_feature_note(ByteBuffer& out, Feature feature, Bytes payload) {
  if (!payload.empty() && payload.size() <= kLongestPayload) {
    encode_note(out, NoteKind::kFeature, [&] {
      out.put(static_cast<std::uint64_t>(feature));
      out.append(payload);
    });
  }
}

void encode_end_note(ByteBuffer& out) {
  encode_note(out, NoteKind::kEnd, [&] {
    out.append_zeros(kShortestNote - 2 * kEndMarkSize);
    out.put(abi::RecordHeader{abi::RecordType::kMemprofNote, 0, kShortestNote});
    out.put(NoteHeader{.kind = NoteKind::kEnd});
  });
}

bool is_end_mark(Bytes bytes) {
  ByteCursor cursor(bytes);
  const auto record = cursor.read<abi::RecordHeader>();
  const auto note = cursor.read<NoteHeader>();
  return cursor.ok() && record.type == abi::RecordType::kMemprofNote && note.magic == kNoteMagic &&
         note.kind == NoteKind::kEnd;
}

std::optional<Bytes> feature_in_note(abi::RecordView record) {
  ByteCursor cursor(record.body());
  const auto header = cursor.read<NoteHeader>();
  if (header.magic != kNoteMagic || header.kind != NoteKind::kFeature) {
    return std::nullopt;
  }
  return cursor.rest();
}

bool read_note(abi::RecordView record, Notes& notes) {
  ByteCursor cursor(record.body());
  const auto header = cursor.read<NoteHeader>();
  if (!cursor.ok() || header.magic != kNoteMagic) {
    return true;
  }
  check_version(header.version);
  if (header.kind == NoteKind::kSettings) {
    notes.settings = settings_from(read_pairs(cursor));
  } else if (header.kind == NoteKind::kCounts) {
    notes.counts = counts_from(read_pairs(cursor));
  } else if (header.kind == NoteKind::kPages) {
    read_list<std::uint64_t>(cursor, [&] {
      const auto entry = cursor.read<PageEntry>();
      const auto node = entry.node == abi::kAbsent ? std::nullopt : std::optional(entry.node);
      notes.pages.push_back({entry.pid, node, entry.time, entry.address, entry.page_size});
    });
  } else if (header.kind == NoteKind::kThreadAreas) {
    read_list<std::uint64_t>(cursor,
                             [&] { notes.thread_areas.push_back(cursor.read<ThreadArea>()); });
  } else if (header.kind == NoteKind::kStalls) {
    read_list<std::uint64_t>(cursor, [&] { notes.stalls.push_back(cursor.read<StallEvidence>()); });
  } else if (header.kind == NoteKind::kLines) {
    BurstLines& burst = notes.bursts.emplace_back(BurstLines{
        cursor.read<std::uint32_t>(), cursor.read<std::uint32_t>(), cursor.read<std::uint64_t>()});
    read_list<std::uint64_t>(cursor, [&] { burst.lines.push_back(cursor.read<abi::LineUse>()); });
  }
  read_probe_note(header.kind, cursor, notes.probe);
  return read_heap_note(header.kind, cursor, notes.heap) && cursor.ok();
}

}  // namespace memprof::perfdata
