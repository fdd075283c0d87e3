#include "annotate/sampled_code.h"

#include <algorithm>
#include <utility>

#include <tsl/robin_map.h>

#include "memprof/base/memo.h"
#include "summary/cost.h"

namespace memprof::views {
namespace {

class SampledCodeCollector {
 public:
  SampledCodeCollector(const access::Profile& profile,
                       std::optional<std::vector<std::uint64_t>> functions)
      : profile_(profile), functions_(std::move(functions)) {}

  void add(KeyReader& reader, access::Batch batch) {
    if (functions_) {
      batch = reader.choose(batch, sym_, *functions_, chosen_);
    }
    using Values = std::span<const std::uint64_t>;
    const Values functions = reader.values(sym_, batch);
    const Values objects = functions_ ? reader.values(object_, batch) : Values();
    const Values fields = functions_ ? reader.values(field_, batch) : Values();
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const access::Access& sample = batch[index];
      const auto name = [&](Values values) {
        return values.empty() ? access::kNoName : static_cast<access::NameId>(values[index]);
      };
      const access::CodePlace code = reader.resolver().sampled_place(sample);
      CodeCost& cost = costs_[{code.module, code.address - code.shift, name(functions), code.dso,
                               name(objects), name(fields), reader.is_just_before_ip(sample)}];
      const Cost part = cost_of(profile_, sample);
      cost.wait.add(sample);
      cost.amount += part.amount;
      cost.samples += part.samples;
      cost.weight += part.weight;
    }
  }

  void merge(const SampledCodeCollector& other) {
    for (const auto& [key, cost] : other.costs_) {
      costs_[key].add(cost);
    }
  }

  std::vector<SampledCode> finish() const {
    std::vector<SampledCode> all;
    all.reserve(costs_.size());
    for (const auto& [key, cost] : costs_) {
      all.push_back({key, cost});
    }
    return all;
  }

 private:
  struct Hash {
    std::size_t operator()(const SampledCode::Key& key) const {
      return mix(mix(key.place) + (std::uint64_t{key.object} << 32 | key.field)) >> 32;
    }
  };

  const access::Profile& profile_;
  std::optional<std::vector<std::uint64_t>> functions_;
  const SortKey& sym_ = query::sort_key("sym");
  const SortKey& object_ = query::sort_key("object");
  const SortKey& field_ = query::sort_key("field");
  std::vector<access::Access> chosen_;
  tsl::robin_map<SampledCode::Key, CodeCost, Hash> costs_;
};

}  // namespace

void CodeCost::add(const CodeCost& other) {
  wait.add(other.wait);
  amount += other.amount;
  samples += other.samples;
  weight += other.weight;
}

void collect_sampled_code(Query& query, std::optional<std::vector<std::uint64_t>> functions,
                          std::function<void(std::vector<SampledCode>)> then) {
  query.collect(
      {query::Needs::kHistory, true},
      [&query, functions = std::move(functions)] {
        return SampledCodeCollector(query.profile(), functions);
      },
      [then = std::move(then)](const SampledCodeCollector& merged) { then(merged.finish()); });
}

}  // namespace memprof::views
