#include "memprof/base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace memprof {

unsigned usable_cpu_count() {
  cpu_set_t cpus;
  // The call fails only where there are more CPUs than the set can hold.
  return ::sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? static_cast<unsigned>(CPU_COUNT(&cpus))
                                                         : CPU_SETSIZE;
}

void parallel_for(std::size_t count, unsigned workers,
                  const std::function<void(unsigned worker, std::size_t index)>& job) {
  std::atomic<std::size_t> next = 0;
  std::mutex failure_mutex;
  std::size_t failed_index = count;
  std::exception_ptr failure;
  const auto work = [&](unsigned worker) {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        job(worker, index);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(failure_mutex);
        if (index < failed_index) {
          failed_index = index;
          failure = std::current_exception();
        }
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    for (unsigned worker = 1; worker < std::min<std::size_t>(workers, count); ++worker) {
      threads.emplace_back(work, worker);
    }
    work(0);
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace memprof
