#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "file_format.h"
#include "memprof/abi/record.h"
#include "memprof/perfdata/notes.h"

namespace memprof::perfdata {

inline constexpr std::uint64_t kNoteMagic = 0x00464f52504d454d;  // "MEMPROF"

enum class NoteKind : std::uint32_t {
  kSettings = 1,
  kCounts = 2,
  kPages = 3,
  kFeature = 4,
  kEnd = 5,
  kBursts = 6,
  kUnsampled = 7,
  kStalls = 8,
  kLevelTimes = 9,
  kLines = 12,
  kHeapSummary = 16,
  kHeapStacks = 17,
  kHeapObjects = 18,
  kHeapEnds = 19,
  kHeapSizes = 20,
  kHeapPartialStacks = 21,
  kHeapCounts = 22,
  kThreadAreas = 24,
};

struct NoteHeader {
  std::uint64_t magic = kNoteMagic;
  std::uint32_t version = kNotesVersion;
  NoteKind kind{};
};

// The size of the record that type 65 once was. perf warns of each shorter one from 7.2 on.
inline constexpr std::size_t kShortestNote = 80;

template <typename WritePayload>
void encode_note(ByteBuffer& out, NoteKind kind, WritePayload write_payload) {
  const std::size_t earliest_end = out.size() + kShortestNote;
  abi::encode_record(out, abi::RecordType::kMemprofNote, 0, [&] {
    out.put(NoteHeader{.kind = kind});
    write_payload();
    out.append_zeros(earliest_end - std::min(earliest_end, out.size()));
  });
}

// As many notes as it takes, each a 64-bit count and then what `put` writes for that many items.
template <typename Item, typename Put>
void encode_list_notes(ByteBuffer& out, NoteKind kind, std::span<const Item> items,
                       std::size_t largest_item_bytes, Put put) {
  while (!items.empty()) {
    const auto some = items.first(std::min(items.size(), kLongestPayload / largest_item_bytes));
    items = items.subspan(some.size());
    encode_note(out, kind, [&] {
      out.put(std::uint64_t{some.size()});
      std::ranges::for_each(some, put);
    });
  }
}

// The same for items that files hold as they are laid out in memory.
template <typename Item>
void encode_list_notes(ByteBuffer& out, NoteKind kind, std::span<const Item> items) {
  encode_list_notes(out, kind, items, sizeof(Item), [&](const Item& item) { out.put(item); });
}

// The settings also stand in the PMU_CAPS feature under this name, where perf shows and keeps them.
inline constexpr std::string_view kSettingsPmuName = "memprof";

using Pairs = std::map<std::string, std::string>;
void put_pairs(ByteBuffer& out, const Pairs& pairs);
Pairs read_pairs(ByteCursor& cursor);

// A file holds this much of CaptureSettings::target.
inline constexpr std::size_t kLongestTarget = 1024;

Pairs settings_pairs(const CaptureSettings& settings);
// Throws Error for a version that is newer than kNotesVersion.
CaptureSettings settings_from(const Pairs& pairs);

void encode_settings_note(ByteBuffer& out, const CaptureSettings& settings);
void encode_counts_note(ByteBuffer& out, const CaptureCounts& counts);
void encode_pages_notes(ByteBuffer& out, std::span<const PageFacts> pages);
// A copy of a feature section that outlives a killed recorder. Left out if it is empty, as
// padding would then pass for its contents, or too long for a record.
void encode_feature_note(ByteBuffer& out, Feature feature, Bytes payload);
// The last record of a finished pipe. Readers look only for the mark that it ends with, which is a
// copy of its two headers, because in older files those are the whole note.
void encode_end_note(ByteBuffer& out);
inline constexpr std::size_t kEndMarkSize = sizeof(abi::RecordHeader) + sizeof(NoteHeader);
bool is_end_mark(Bytes bytes);

// The body of a FEATURE record, if `record` is a feature note.
std::optional<Bytes> feature_in_note(abi::RecordView record);

// The probe's level times, among the settings.
void add_level_times(Pairs& pairs, const LevelTimes& times);
std::optional<LevelTimes> level_times_from(const Pairs& pairs);

// Does nothing for a note of another kind.
void read_probe_note(NoteKind kind, ByteCursor& cursor, ProbeNotes& notes);

// The summary comes last, so that a file cut anywhere claims nothing false.
void encode_heap_notes(ByteBuffer& out, const HeapNotes& heap);
// Does nothing for a kind that is not about the heap. False if it refers to what came in no
// earlier note.
bool read_heap_note(NoteKind kind, ByteCursor& cursor, HeapNotes& heap);

}  // namespace memprof::perfdata
