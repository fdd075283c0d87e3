#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "memprof/query/analysis.h"
#include "memprof/query/filter.h"

namespace memprof::query {

template <typename Worker>
struct SamplePass {
  std::vector<Worker> workers;  // at least one
  access::SampleCounts counts;
  std::uint64_t filtered = 0;
  std::uint64_t last_time = 0;  // of any sample, filtered or not
};

// Goes once over the samples that pass the filter. Each thread gets a Worker from `make()`, and
// calls its `add(KeyReader&, std::span<access::Access>)` for each batch. Throws Error.
template <typename Make>
auto run_pass(Analysis& analysis, const Filter& filter, Needs needs, Make make) {
  using Worker = decltype(make());
  struct Thread {
    KeyReader reader;
    SampleFilter sample_filter;
    Worker worker;
    std::uint64_t filtered = 0;
    std::uint64_t last_time = 0;
  };
  analysis.prepare(std::max(needs, filter.needs()));
  const SampleFilter sample_filter(filter, analysis);
  // Each is made by its own thread, so that no two share a cache line.
  std::vector<std::unique_ptr<Thread>> threads(analysis.workers());
  const auto thread_at = [&](unsigned index) -> Thread& {
    if (!threads[index]) {
      threads[index].reset(new Thread{KeyReader(analysis), sample_filter, make()});
    }
    return *threads[index];
  };
  SamplePass<Worker> pass;
  pass.counts = analysis.profile().for_each_batch(
      analysis.workers(), [&](unsigned index, std::span<access::Access> all) {
        Thread& thread = thread_at(index);
        for (const access::Access& access : all) {
          thread.last_time = std::max(thread.last_time, access.time);
        }
        const std::span<access::Access> batch = thread.sample_filter.apply(thread.reader, all);
        thread.filtered += all.size() - batch.size();
        thread.worker.add(thread.reader, batch);
      });
  thread_at(0);
  for (const std::unique_ptr<Thread>& thread : threads) {
    if (thread) {
      pass.workers.push_back(std::move(thread->worker));
      pass.filtered += thread->filtered;
      pass.last_time = std::max(pass.last_time, thread->last_time);
    }
  }
  return pass;
}

}  // namespace memprof::query
