#include "memprof/query/query.h"

#include <malloc.h>

#include <algorithm>

#include "memprof/base/parallel.h"

namespace memprof::query {

// All that one thread writes to during a pass.
class Query::Worker {
 public:
  Worker(const Query& query, const std::vector<Job>& jobs)
      : filter(*query.sample_filter_),
        profile_(query.profile()),
        jobs_(jobs),
        reader_(query.analysis_) {
    for (const Job& job : jobs) {
      collectors.push_back(job.make());
    }
  }

  void add(std::span<access::Access> all) {
    for (const access::Access& access : all) {
      counts.last_time = std::max(counts.last_time, access.time);
    }
    const access::Batch unfiltered = accesses_in(all);
    const std::size_t before = unfiltered.size();
    const std::size_t ticks_before = ticks_in(unfiltered);
    const access::Batch kept = filter.apply(reader_, all);
    const access::Batch accesses = accesses_in(kept);
    counts.not_memory += all.size() - before;
    counts.filtered += before - accesses.size();
    if (accesses.size() != before) {
      counts.filtered_ticks += ticks_before - ticks_in(accesses);
    }
    reader_.share(kept);
    for (std::size_t job = 0; job < jobs_.size(); ++job) {
      collectors[job]->add(reader_, jobs_[job].wants.every_tick ? kept : accesses);
    }
    reader_.share({});
  }

  std::vector<std::unique_ptr<AnyCollector>> collectors;  // by job
  QueryCounts counts;
  SampleFilter filter;

 private:
  std::size_t ticks_in(access::Batch batch) const {
    const auto is_tick = [&](const access::Access& access) {
      return profile_.events()[access.event].is_tick;
    };
    return profile_.has_ticks() ? static_cast<std::size_t>(std::ranges::count_if(batch, is_tick))
                                : 0;
  }

  access::Batch accesses_in(access::Batch batch) {
    if (!profile_.has_only_ticks()) {
      return batch;
    }
    accesses_.clear();
    std::ranges::copy_if(batch, std::back_inserter(accesses_), &access::Access::is_on_access);
    return accesses_;
  }

  const access::Profile& profile_;
  const std::vector<Job>& jobs_;

  KeyReader reader_;
  std::vector<access::Access> accesses_;
};

SampleFilter& Query::sample_filter() {
  if (!sample_filter_) {
    sample_filter_.emplace(filter_, analysis_);
  }
  return *sample_filter_;
}

void Query::after_next_pass(const std::function<void()>& then) {
  struct NoSums {
    void add(KeyReader& /*reader*/, access::Batch /*batch*/) {}
    void merge(NoSums /*other*/) {}
  };
  collect({}, [] { return NoSums(); }, [then](NoSums /*none*/) { then(); });
}

void Query::run() {
  // Left to itself, glibc grows a worker's heap by a system call for each page, and comes to keep
  // blocks of up to 32 MB in heaps, where the tables that have outgrown them leave holes.
  ::mallopt(M_TOP_PAD, 16 << 20);
  ::mallopt(M_MMAP_THRESHOLD, 1 << 20);
  while (!waiting_.empty()) {
    make_pass(std::exchange(waiting_, {}));
    ::malloc_trim(0);  // or the next pass's large tables would come on top of what this one freed
  }
}

void Query::make_pass(const std::vector<Job>& jobs) {
  Needs needs = filter_.needs();
  for (const Job& job : jobs) {
    needs = std::max(needs, job.wants.needs);
  }

  analysis_.prepare(needs);
  sample_filter();

  // Each is made by its own thread, so that no two share a cache line.
  std::vector<std::unique_ptr<Worker>> workers(analysis_.workers());
  const auto worker_at = [&](unsigned index) -> Worker& {
    if (!workers[index]) {
      workers[index] = std::make_unique<Worker>(*this, jobs);
    }
    return *workers[index];
  };
  counts_ = {analysis_.profile().for_each_batch(
      analysis_.workers(),
      [&](unsigned index, std::span<access::Access> batch) { worker_at(index).add(batch); })};
  worker_at(0);

  // The workers' caches go before the merge, which is when memory peaks.
  std::vector<std::vector<std::unique_ptr<AnyCollector>>> collectors;
  for (std::unique_ptr<Worker>& worker : workers) {
    if (worker) {
      counts_.not_memory += worker->counts.not_memory;
      counts_.filtered += worker->counts.filtered;
      counts_.filtered_ticks += worker->counts.filtered_ticks;
      counts_.last_time = std::max(counts_.last_time, worker->counts.last_time);
      sample_filter_->merge(worker->filter);
      collectors.push_back(std::move(worker->collectors));
      worker.reset();
    }
  }
  parallel_for(jobs.size(), analysis_.workers(), [&](unsigned /*worker*/, std::size_t job) {
    for (auto& others : std::span(collectors).subspan(1)) {
      collectors.front()[job]->merge(*std::exchange(others[job], nullptr));
    }
  });
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    jobs[job].then(*std::exchange(collectors.front()[job], nullptr));
  }
}

}  // namespace memprof::query
