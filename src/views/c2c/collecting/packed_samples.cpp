#include "collecting/packed_samples.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "memprof/base/bytes.h"
#include "memprof/base/id.h"

namespace memprof::c2c {
namespace {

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
