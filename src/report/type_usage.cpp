#include "type_usage.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "memprof/report/sample_pass.h"

namespace memprof::report {
namespace {

struct FieldUsage {
  const access::Field* field;
  AccessCounts counts;
  std::bitset<kLongestCacheLine> line_offsets;  // of the accesses
};

class FieldCounter {
 public:
  explicit FieldCounter(std::span<const access::EventTraits> events) : events_(events) {}

  void add(KeyReader& reader, std::span<access::Access> batch) {
    const auto accesses =
        batch.first(batch.size() - std::ranges::remove_if(batch, [&](const access::Access& access) {
                                     return events_[access.event].is_tick;
                                   }).size());
    const auto found = reader.fields().find(accesses);
    for (std::size_t index = 0; index < accesses.size(); ++index) {
      all.add({1, accesses[index].weight});
      typing.add(found[index]);
      if (found[index].field != nullptr && !found[index].field->records.empty()) {
        count(reader, accesses[index], *found[index].field);
      }
    }
  }

  Totals all;
  TypingCounts typing;
  std::deque<FieldUsage> fields;

 private:
  void count(KeyReader& reader, const access::Access& access, const access::Field& field) {
    FieldUsage& usage = fields[places_.get(std::bit_cast<std::uintptr_t>(&field), [&] {
      fields.push_back({&field});
      return fields.size() - 1;
    })];
    const auto direction = events_[access.event].direction;
    const unsigned op = direction == abi::AccessTypes::kLoads ? abi::kOpLoad
                        : direction == abi::AccessTypes::kStores
                            ? abi::kOpStore
                            : abi::DataSource::unpack(access.data_src).op;
    usage.counts.totals.add({1, access.weight});
    usage.counts.loads += (op & abi::kOpLoad) != 0 ? 1 : 0;
    usage.counts.stores += (op & abi::kOpStore) != 0 ? 1 : 0;
    usage.counts.distribution.add(mark_of(reader.source(access.data_src).level, access.weight), 1);
    if (access.addr != 0) {
      usage.line_offsets.set(access.addr % kLongestCacheLine);
    }
  }

  std::span<const access::EventTraits> events_;
  Memo<std::size_t> places_;
};

// An access to an array, or somewhere in a union, does not show where the object starts.
bool fixes_start(types::Place place, std::uint32_t width) {
  const types::Path path(place, width);
  return std::ranges::none_of(path.steps(), [](const types::Path::Step& step) {
    return step.type->kind == types::TypeKind::kArray || step.type->kind == types::TypeKind::kUnion;
  });
}

void add_to_types(const FieldUsage& usage, TypeUsages& usages,
                  std::map<std::uint64_t, TypeUsage>& by_shape) {
  const AccessCounts& counts = usages.counts.emplace_back(usage.counts);
  for (const types::Place& place : usage.field->records) {
    TypeUsage& into = by_shape[place.type->shape];
    // Each unit has its own copy of a type, and the one that is shown must not depend on order.
    if (into.type == nullptr || place.type->identity < into.type->identity) {
      into.type = place.type;
    }
    into.spots.push_back({place.offset, usage.field->width, &counts});
    into.totals.add(counts.totals);
    into.as_named.add(place.type == usage.field->type ? counts.totals : Totals());
    const bool shows_start = fixes_start(place, usage.field->width);
    for (std::size_t offset = 0; shows_start && offset < kLongestCacheLine; ++offset) {
      if (usage.line_offsets[offset]) {
        into.line_offsets.set((offset - place.offset) % usages.line_size);
      }
    }
  }
}

}  // namespace

void AccessCounts::add(const AccessCounts& other) {
  totals.add(other.totals);
  loads += other.loads;
  stores += other.stores;
  std::ranges::transform(distribution.buckets, other.distribution.buckets,
                         distribution.buckets.begin(), std::plus());
  std::ranges::transform(distribution.levels, other.distribution.levels,
                         distribution.levels.begin(), std::plus());
}

TypeUsages gather_type_usages(Analysis& analysis, const Filter& filter) {
  const access::Profile& profile = analysis.profile();
  const auto pass =
      run_pass(analysis, filter, Needs::kHistory, [&] { return FieldCounter(profile.events()); });
  TypeUsages usages{.line_size = perfdata::cache_line_size(profile.recording().features()),
                    .sample_counts = pass.counts,
                    .filtered = pass.filtered};
  std::map<std::uint64_t, TypeUsage> by_shape;
  for (const FieldCounter& counter : pass.workers) {
    usages.all.add(counter.all);
    usages.typing.add(counter.typing);
    for (const FieldUsage& usage : counter.fields) {
      add_to_types(usage, usages, by_shape);
    }
  }
  for (auto& [shape, usage] : by_shape) {
    usages.types.push_back(std::move(usage));
  }
  std::ranges::stable_sort(usages.types, {}, [](const TypeUsage& usage) {
    return std::tuple(usage.as_named.samples == 0, usage.type->is_library, ~usage.as_named.weight,
                      ~usage.as_named.samples, std::string_view(usage.type->name));
  });
  return usages;
}

}  // namespace memprof::report
