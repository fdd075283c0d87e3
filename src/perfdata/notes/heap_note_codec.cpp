#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "note_codec.h"

namespace memprof::perfdata {
namespace {

constexpr std::size_t kDeepestHeapStack = 128;

struct HeapStackEntry {
  std::uint32_t pid;
  std::uint32_t depth;
  std::uint64_t time;
  std::uint64_t smallest_size;
  std::uint64_t largest_size;
};

struct HeapObjectEntry {
  std::uint32_t pid;
  std::uint32_t stack;
  std::uint64_t start;
  std::uint64_t size;
  std::uint64_t from;
  std::uint64_t until;
  std::uint32_t call;
  std::uint32_t element_size;
};

constexpr auto kHeapNumbers = std::to_array<std::pair<const char*, std::uint64_t HeapSummary::*>>({
    {"allocations", &HeapSummary::allocations},
    {"skipped_allocations", &HeapSummary::skipped_allocations},
    {"dropped_records", &HeapSummary::dropped_records},
    {"agent_samples", &HeapSummary::agent_samples},
    {"own_allocators", &HeapSummary::own_allocators},
    {"matched_until", &HeapSummary::matched_until},
});

Pairs heap_summary_pairs(const HeapSummary& summary) {
  if (!summary.tracked) {
    return {{"off", summary.why_not}, {"agent_samples", fmt::to_string(summary.agent_samples)}};
  }
  Pairs pairs;
  for (const auto& [key, member] : kHeapNumbers) {
    if (summary.*member != HeapSummary{}.*member) {
      pairs[key] = fmt::to_string(summary.*member);
    }
  }
  return pairs;
}

HeapSummary heap_summary_from(const Pairs& pairs) {
  const auto off = pairs.find("off");
  HeapSummary summary{.tracked = off == pairs.end()};
  summary.why_not = summary.tracked ? "" : off->second;
  for (const auto& [key, member] : kHeapNumbers) {
    if (const auto found = pairs.find(key); found != pairs.end()) {
      summary.*member = parse_unsigned(found->second).value_or(0);
    }
  }
  return summary;
}

void read_heap_stack(ByteCursor& cursor, HeapNotes& heap) {
  const auto entry = cursor.read<HeapStackEntry>();
  const Bytes words = cursor.take(entry.depth, sizeof(std::uint64_t));
  HeapStack& stack = heap.stacks.emplace_back(
      HeapStack{entry.pid, entry.time, {}, entry.smallest_size, entry.largest_size});
  for (std::size_t at = 0; at < words.size(); at += sizeof(std::uint64_t)) {
    stack.return_addresses.push_back(load<std::uint64_t>(&words[at]));
  }
}

bool read_heap_object(ByteCursor& cursor, HeapNotes& heap) {
  const auto entry = cursor.read<HeapObjectEntry>();
  const bool known_call = entry.call <= static_cast<std::uint32_t>(abi::HeapCall::kMremap);
  heap.objects.push_back(
      {entry.pid, entry.stack, entry.start, entry.size, entry.from, entry.until,
       known_call ? static_cast<abi::HeapCall>(entry.call) : abi::HeapCall::kUnknown,
       entry.element_size});
  return entry.stack < heap.stacks.size() && entry.start + entry.size >= entry.start;
}

bool read_heap_end(ByteCursor& cursor, HeapNotes& heap) {
  const auto end = cursor.read<HeapObjectEnd>();
  if (end.object >= heap.objects.size()) {
    return false;
  }
  heap.objects[end.object].until = end.until;
  return true;
}

bool read_heap_sizes(ByteCursor& cursor, HeapNotes& heap) {
  const auto sizes = cursor.read<HeapStackSizes>();
  if (sizes.stack >= heap.stacks.size()) {
    return false;
  }
  heap.stacks[sizes.stack].smallest_size = sizes.smallest;
  heap.stacks[sizes.stack].largest_size = sizes.largest;
  return true;
}

bool read_partial_stack(ByteCursor& cursor, HeapNotes& heap) {
  const auto stack = cursor.read<std::uint64_t>();
  if (stack >= heap.stacks.size()) {
    return false;
  }
  heap.stacks[stack].is_partial = true;
  return true;
}

bool read_heap_counts(ByteCursor& cursor, HeapNotes& heap) {
  static_assert(sizeof(HeapStackCounts) == 64);
  const auto [stack, counts] = cursor.read<HeapStackCounts>();
  if (stack >= heap.stacks.size()) {
    return false;
  }
  heap.stacks[stack].counts = counts;
  return true;
}

}  // namespace

void encode_heap_notes(ByteBuffer& out, const HeapNotes& heap) {
  encode_list_notes(out, NoteKind::kHeapStacks, std::span(heap.stacks),
                    sizeof(HeapStackEntry) + kDeepestHeapStack * sizeof(std::uint64_t),
                    [&](const HeapStack& stack) {
                      const std::size_t depth =
                          std::min(stack.return_addresses.size(), kDeepestHeapStack);
                      out.put(HeapStackEntry{stack.pid, static_cast<std::uint32_t>(depth),
                                             stack.time, stack.smallest_size, stack.largest_size});
                      out.append(std::as_bytes(std::span(stack.return_addresses).first(depth)));
                    });
  encode_list_notes(
      out, NoteKind::kHeapObjects, std::span(heap.objects), sizeof(HeapObjectEntry),
      [&](const HeapObject& object) {
        out.put(HeapObjectEntry{object.pid, object.stack, object.start, object.size, object.from,
                                object.until, static_cast<std::uint32_t>(object.call),
                                object.element_size});
      });
  encode_list_notes(out, NoteKind::kHeapEnds, std::span(heap.ends));
  encode_list_notes(out, NoteKind::kHeapSizes, std::span(heap.sizes));
  encode_list_notes(out, NoteKind::kHeapPartialStacks, std::span(heap.partial_stacks));
  encode_list_notes(out, NoteKind::kHeapCounts, std::span(heap.counts));
  encode_note(out, NoteKind::kHeapSummary,
              [&] { put_pairs(out, heap_summary_pairs(heap.summary)); });
}

bool read_heap_note(NoteKind kind, ByteCursor& cursor, HeapNotes& heap) {
  bool sound = true;
  if (kind == NoteKind::kHeapSummary) {
    heap.summary = heap_summary_from(read_pairs(cursor));
  } else if (kind == NoteKind::kHeapStacks) {
    read_list<std::uint64_t>(cursor, [&] { read_heap_stack(cursor, heap); });
  } else if (kind == NoteKind::kHeapObjects) {
    read_list<std::uint64_t>(cursor, [&] { sound &= read_heap_object(cursor, heap); });
  } else if (kind == NoteKind::kHeapEnds) {
    read_list<std::uint64_t>(cursor, [&] { sound &= read_heap_end(cursor, heap); });
  } else if (kind == NoteKind::kHeapSizes) {
    read_list<std::uint64_t>(cursor, [&] { sound &= read_heap_sizes(cursor, heap); });
  } else if (kind == NoteKind::kHeapPartialStacks) {
    read_list<std::uint64_t>(cursor, [&] { sound &= read_partial_stack(cursor, heap); });
  } else if (kind == NoteKind::kHeapCounts) {
    read_list<std::uint64_t>(cursor, [&] { sound &= read_heap_counts(cursor, heap); });
  }
  return sound;
}

}  // namespace memprof::perfdata
