#include "collecting/gather.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <tuple>
#include <utility>

#include "collecting/evidence.h"
#include "collecting/line_finder.h"
#include "memprof/base/bytes.h"
#include "memprof/base/id.h"

namespace memprof::c2c {
namespace {

std::uint32_t saturated(std::uint64_t value) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(value, UINT32_MAX));
}

// One worker's turning of accesses into packed samples.
class Gatherer {
 public:
  Gatherer(const query::Analysis& analysis, const Gathering& gathering, SampleBins& bins)
      : gathering_(gathering),
        bins_(bins),
        needs_objects_(gathering.contexts != nullptr ||
                       !analysis.profile().history().notes.heap.objects.empty()),
        finder_(analysis, gathering.line_size),
        evidence_(analysis.profile(), gathering.ticks),
        packer_(bins) {}

  void add(query::KeyReader& reader, access::Batch batch) {
    for (const access::Access& access : batch) {
      if (const auto place = finder_.find(access); place && wants(place->line)) {
        packer_.add(place->line, sample_of(reader, access, *place));
      }
    }
  }

  void merge(Gatherer other) { other.finish(); }
  void finish() { packer_.finish(); }

 private:
  bool wants(LineId line) const {
    return (gathering_.lines == nullptr || gathering_.lines->find(index_of(line)) != nullptr) &&
           bins_.holds(SampleBins::bin_of(line));
  }

  LineSample sample_of(query::KeyReader& reader, const access::Access& access,
                       const LinePlace& place) {
    LineSample sample{
        .time = access.time,
        .amount = access.amount,
        .tid = access.tid,
        .weight = saturated(access.weight),
        .period = saturated(evidence_.period(access)),
        .mapping = static_cast<std::uint16_t>(place.mapping),
        .offset = static_cast<std::uint16_t>(place.offset),
        .cpu = static_cast<std::uint16_t>(std::min<std::uint32_t>(access.cpu, kNoCpu)),
        .flags = evidence_.saw_address(access) ? evidence_.flags(reader, access) : kTimeOnly};
    if (!needs_objects_) {
      return sample;
    }
    const access::DataObject object = reader.objects().find(access);
    // Each process has its own record of an object in shared memory.
    if (object.kind == access::ObjectKind::kHeap && !place.is_shared) {
      const std::uint64_t before = access.addr - object.start;
      sample.allocation =
          static_cast<std::uint32_t>(mix(mix(object.instance) + object.start) >> 32) | 1;
      sample.bytes_before =
          static_cast<std::uint16_t>(std::min<std::uint64_t>(before, place.offset));
      sample.bytes_after = static_cast<std::uint16_t>(std::min<std::uint64_t>(
          object.size - before - 1, gathering_.line_size - 1 - place.offset));
    }
    if (gathering_.contexts != nullptr) {
      const SampledCode code = evidence_.code(reader, access);
      const std::uint64_t address = access.addr - place.offset;
      const access::FoundField field = reader.fields().find(access, object);
      sample.width = code.width;
      sample.context =
          interner_.id_of({.module = code.module,
                           .place = code.place,
                           .code_hint = code.hint,
                           .calls = evidence_.own_calls(reader, access),
                           .pid = access.pid,
                           .to_address = address - index_of(place.line),
                           .object = reader.fields().object_name(access, object),
                           .field = field.name,
                           .type = field.place.type,
                           .line_in_type = field.place.offset - place.offset,
                           .is_indexed = field.is_indexed,
                           .site = object.site,
                           .object_kind = object.kind,
                           .has_extent = object.size != 0,
                           .line_in_object = object.size != 0 ? address - object.start : 0},
                          *gathering_.contexts);
    }
    return sample;
  }

  const Gathering& gathering_;
  const SampleBins& bins_;
  bool needs_objects_;
  LineFinder finder_;
  EvidenceReader evidence_;
  ContextTable::Interner interner_;
  SamplePacker packer_;
};

// Samples that tie differ only in what is summed, so the workers' race leaves no trace.
void sort_line(GatheredLine& line) {
  const auto comes_before = [](const LineSample& left, const LineSample& right) {
    const auto rest = [](const LineSample& sample) {
      return std::tie(sample.tid, sample.cpu, sample.offset, sample.flags, sample.width,
                      sample.mapping, sample.allocation);
    };
    return left.time != right.time ? left.time < right.time : rest(left) < rest(right);
  };
  line.evidence_size =
      line.all.size() - std::ranges::partition(line.all, [](const LineSample& sample) {
                          return !sample.has(kTimeOnly);
                        }).size();
  std::ranges::sort(line.evidence(), comes_before);
  std::ranges::sort(line.time_only(), comes_before);
}

void visit_lines(SampleBins& bins, unsigned workers, const Gathering& gathering) {
  std::vector<std::vector<LineSample>> buffers(workers);
  parallel_for(bins.end() - bins.first(), workers, [&](unsigned worker, std::size_t index) {
    for (GatheredLine& line : bins.take(bins.first() + index, buffers[worker])) {
      sort_line(line);
      if (line.evidence_size != 0) {
        gathering.on_line(worker, line);
      }
    }
  });
}

void gather_from(query::Query& query, const std::shared_ptr<const Gathering>& gathering,
                 std::size_t first_bin) {
  const auto bins = std::make_shared<SampleBins>(first_bin, gathering->most_bytes);
  query.collect(
      {.needs = query::Needs::kHistory, .every_tick = true},
      [&query, gathering, bins] { return Gatherer(query.analysis(), *gathering, *bins); },
      [&query, gathering, bins](Gatherer merged) {
        merged.finish();
        visit_lines(*bins, query.analysis().workers(), *gathering);
        if (gathering->contexts != nullptr) {
          gathering->contexts->clear();
        }
        if (bins->end() != kBinCount) {
          gather_from(query, gathering, bins->end());
        } else {
          gathering->then();
        }
      });
}

// A pass keeps at least this many bins. Beyond 16 passes, memory grows rather than time.
constexpr std::size_t kFewestBins = kBinCount / 16;

constexpr std::ptrdiff_t kSamplesAhead = 12;
constexpr std::size_t kLongestSample = 1 + sizeof(SampleWords);

// An offset has at most 9 bits, and the flags have 7. Without ticks the amount is the weight times
// the period, so only how it differs from that is kept.
SampleWords words_of(LineId line, const LineSample& sample) {
  const std::uint64_t id = index_of(line);
  return {{static_cast<std::uint32_t>(id), static_cast<std::uint32_t>(sample.time),
           sample.weight << 16 | std::uint32_t{sample.flags} << 9 | sample.offset},
          sample.tid << 16 | sample.cpu,
          {id >> 32 | sample.time >> 32 << 32,
           sample.amount ^ (std::uint64_t{sample.weight} * sample.period),
           sample.period | index_of(sample.context) << 32,
           sample.allocation | std::uint64_t{sample.bytes_before} << 32 |
               std::uint64_t{sample.bytes_after} << 48,
           sample.weight >> 16 | sample.tid >> 16 << 16 | std::uint64_t{sample.mapping} << 32 |
               std::uint64_t{sample.width} << 48}};
}

void unpack(const SampleWords& words, LineSample& sample) {
  const auto& [head, thread, rest] = words;
  sample.time = head[1] | rest[0] >> 32 << 32;
  sample.weight = head[2] >> 16 | static_cast<std::uint32_t>(rest[4] << 16);
  sample.flags = head[2] >> 9 & 0x7f;
  sample.offset = head[2] & 0x1ff;
  sample.tid = thread >> 16 | static_cast<std::uint32_t>(rest[4] >> 16 << 16);
  sample.cpu = static_cast<std::uint16_t>(thread);
  sample.period = static_cast<std::uint32_t>(rest[2]);
  sample.amount = rest[1] ^ (std::uint64_t{sample.weight} * sample.period);
  sample.context = id_at<ContextId>(rest[2] >> 32);
  sample.allocation = static_cast<std::uint32_t>(rest[3]);
  sample.bytes_before = static_cast<std::uint16_t>(rest[3] >> 32);
  sample.bytes_after = static_cast<std::uint16_t>(rest[3] >> 48);
  sample.mapping = static_cast<std::uint16_t>(rest[4] >> 32);
  sample.width = static_cast<std::uint8_t>(rest[4] >> 48);
}

template <typename Visit>
void for_each_sample(std::span<const PackedChunk> chunks, Visit visit) {
  for (const PackedChunk& chunk : chunks) {
    const std::byte* const next = (&chunk == &chunks.back() ? chunk : (&chunk)[1]).bytes.get();
    SampleWords words;
    for (const std::byte *at = chunk.bytes.get(), *end = at + chunk.size; at != end;) {
      __builtin_prefetch(next + (at - chunk.bytes.get()));
      const unsigned mask = load<std::uint8_t>(at++);
      for (std::uint32_t& word : words.head) {
        word = load<std::uint32_t>(std::exchange(at, at + sizeof word));
      }
      words.thread ^= load<std::uint32_t>(at) & -(mask & 1);
      at += (mask & 1) * sizeof words.thread;
      for (std::size_t word = 0; mask > 1 && word < words.rest.size(); ++word) {
        if ((mask & 2U << word) != 0) {
          words.rest[word] = load<std::uint64_t>(std::exchange(at, at + sizeof(std::uint64_t)));
        }
      }
      visit(words);
    }
  }
}

}  // namespace

void gather_lines(query::Query& query, Gathering gathering) {
  gather_from(query, std::make_shared<const Gathering>(std::move(gathering)), 0);
}

void SamplePacker::add(LineId line, const LineSample& sample) {
  const std::size_t bin = SampleBins::bin_of(line);
  OpenChunk& open = open_[bin];
  if (open.chunk.size == 0 || open.chunk.size + kLongestSample > PackedChunk::kBytes) {
    bins_.add(bin, std::move(open.chunk));
    open = {.chunk = {std::make_unique<std::byte[]>(PackedChunk::kBytes)}};
  }
  const SampleWords words = words_of(line, sample);
  std::byte* const start = &open.chunk.bytes[open.chunk.size];
  std::byte* at = start + 1;
  const auto store = [&](auto word) {
    std::memcpy(std::exchange(at, at + sizeof word), &word, sizeof word);
  };
  std::ranges::for_each(words.head, store);
  // No branch could predict a change of thread, so the word is written and then perhaps taken back.
  const std::uint32_t thread_change = words.thread ^ std::exchange(open.last.thread, words.thread);
  store(thread_change);
  unsigned mask = thread_change != 0 ? 1 : 0;
  at -= (1 - mask) * sizeof thread_change;
  for (std::size_t word = 0; word < words.rest.size(); ++word) {
    if (words.rest[word] != open.last.rest[word]) {
      open.last.rest[word] = words.rest[word];
      store(words.rest[word]);
      mask |= 2U << word;
    }
  }
  *start = static_cast<std::byte>(mask);
  open.chunk.size += static_cast<std::size_t>(at - start);
}

void SamplePacker::finish() {
  for (std::size_t bin = 0; bin < kBinCount; ++bin) {
    bins_.add(bin, std::exchange(open_[bin].chunk, {}));
  }
}

void SampleBins::add(std::size_t bin, PackedChunk chunk) {
  const std::scoped_lock lock(mutex_);
  if (chunk.size == 0 || !holds(bin)) {
    return;
  }
  bins_[bin].push_back(std::move(chunk));
  ++chunk_count_;
  while (chunk_count_ > most_chunks_ && end() - first_ > kFewestBins) {
    chunk_count_ -= std::exchange(bins_[--end_], {}).size();
  }
}

// A counting sort: the samples are read once to count each line's, and again to place them.
std::vector<GatheredLine> SampleBins::take(std::size_t bin, std::vector<LineSample>& samples) {
  const std::vector<PackedChunk> chunks = std::exchange(bins_[bin], {});
  std::vector<GatheredLine> lines;
  Memo<std::uint32_t> indexes(
      static_cast<int>(std::bit_width(std::min<std::size_t>(chunks.size(), 255))) +
      6);  // in `lines`
  std::vector<std::uint32_t> line_of_sample;
  line_of_sample.reserve(chunks.size() * PackedChunk::kBytes / sizeof(SampleWords::head));
  for_each_sample(chunks, [&](const SampleWords& words) {
    const std::uint64_t id = words.head[0] | words.rest[0] << 32;
    line_of_sample.push_back(indexes.get(id, [&] {
      lines.push_back({LineId{id}});
      return static_cast<std::uint32_t>(lines.size() - 1);
    }));
  });
  if (line_of_sample.size() > samples.size()) {
    samples = std::vector<LineSample>();
    samples.resize(line_of_sample.size());
  }
  std::vector<std::size_t> places(lines.size());  // its count, and then where its next sample goes
  for (const std::uint32_t line : line_of_sample) {
    ++places[line];
  }
  for (std::size_t line = 0, start = 0; line < lines.size(); ++line) {
    lines[line].all = std::span(samples).subspan(start, places[line]);
    start += std::exchange(places[line], start);
  }
  for_each_sample(chunks, [&, line = line_of_sample.begin()](const SampleWords& words) mutable {
    if (line_of_sample.end() - line > kSamplesAhead) {
      __builtin_prefetch(&samples[places[line[kSamplesAhead]]].offset, 1);
    }
    unpack(words, samples[places[*line++]++]);
  });
  return lines;
}

}  // namespace memprof::c2c
