#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "memprof/query/analysis.h"
#include "memprof/query/filter.h"

namespace memprof::query {

// Sums what a view needs from one worker's share of the samples. The sums must not depend on the
// order of batches, nor on which worker got which.
template <typename Sums>
concept Collector = requires(Sums sums, KeyReader& reader, access::Batch batch) {
  sums.add(reader, batch);
  sums.merge(std::move(sums));
};

// What a collector asks of its pass.
struct Wants {
  Needs needs = Needs::kNothing;
  // Also give it the ticks of the timer backend that are on no access. Sums of CPU time need them.
  bool every_tick = false;
};

// What became of the recording's samples. A timer's ticks that are on no access are `not_memory`.
struct QueryCounts : access::SampleCounts {
  std::uint64_t filtered = 0;
  std::uint64_t filtered_ticks = 0;  // among those
  std::uint64_t last_time = 0;       // of any sample, filtered or not

  std::uint64_t taken() const { return sample_records + spe_records; }
  std::uint64_t kept() const { return taken() - not_memory - unknown_event - filtered; }
};

// The samples of a recording that pass a filter, and the passes over them.
//
// A view does not read the file. It calls collect(), and whoever made the query calls run() once
// all its views have done so. Every collector that is waiting then shares one pass: each batch is
// decoded and filtered once, and given to each in turn. A view that needs what one pass found in
// order to make the next calls collect() again from `then`, so views of several passes share too.
class Query {
 public:
  Query(Analysis& analysis, Filter filter) : analysis_(analysis), filter_(std::move(filter)) {}

  Analysis& analysis() const { return analysis_; }
  const access::Profile& profile() const { return analysis_.profile(); }
  const Filter& filter() const { return filter_; }

  // Each worker calls `make()` for a collector of its own. After the pass, `then` gets them all,
  // merged into one. The calls of `then` are on run()'s thread, in the order of these calls.
  template <typename Make, typename Then>
    requires Collector<std::invoke_result_t<Make>>
  void collect(Wants wants, Make make, Then then) {
    using Held = Holder<std::invoke_result_t<Make>>;
    waiting_.push_back({wants, [make = std::move(make)] { return std::make_unique<Held>(make); },
                        [then = std::move(then)](AnyCollector& merged) mutable {
                          then(std::move(static_cast<Held&>(merged).sums));
                        }});
  }

  void after_next_pass(const std::function<void()>& then);

  // Makes passes until no collector is waiting. Throws Error.
  void run();
  // For a view that needs the samples in order, and so makes its own pass with one worker.
  SampleFilter& sample_filter();
  // A warning for each value in the filter that no sample of the whole recording has, with the one
  // that was probably meant. It takes a pass if those so far have not met every value.
  std::vector<std::string> unmatched_values();
  // It needs a pass to have finished, so `then` may call it.
  const QueryCounts& counts() const { return counts_; }

 private:
  struct AnyCollector {
    virtual ~AnyCollector() = default;
    virtual void add(KeyReader& reader, access::Batch batch) = 0;
    virtual void merge(AnyCollector& other) = 0;
  };

  template <typename Sums>
  struct Holder final : AnyCollector {
    explicit Holder(const auto& make) : sums(make()) {}
    void add(KeyReader& reader, access::Batch batch) override { sums.add(reader, batch); }
    void merge(AnyCollector& other) override {
      sums.merge(std::move(static_cast<Holder&>(other).sums));
    }

    Sums sums;
  };

  struct Job {
    Wants wants;
    std::function<std::unique_ptr<AnyCollector>()> make;
    std::function<void(AnyCollector&)> then;
  };

  class Worker;

  void make_pass(const std::vector<Job>& jobs);

  Analysis& analysis_;
  Filter filter_;
  std::optional<SampleFilter> sample_filter_;
  std::vector<Job> waiting_;
  QueryCounts counts_;
};

}  // namespace memprof::query
