#include "collecting/gather.h"

#include <algorithm>
#include <memory>
#include <tuple>

#include "collecting/evidence.h"
#include "collecting/line_finder.h"
#include "collecting/packed_samples.h"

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
        evidence_(analysis.profile()),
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
      sample.width = code.width;
      sample.context =
          interner_.id_of({.module = code.module,
                           .place = code.place,
                           .code_hint = code.hint,
                           .pid = access.pid,
                           .to_address = address - index_of(place.line),
                           .object = object.name,
                           .field = reader.fields().find(access, object).name,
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

}  // namespace

void gather_lines(query::Query& query, Gathering gathering) {
  gather_from(query, std::make_shared<const Gathering>(std::move(gathering)), 0);
}

}  // namespace memprof::c2c
