// Keeps jobs in a list by priority, and adds up their costs on each turn of a scheduler.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <list>
#include <vector>

namespace {

struct Job {
  std::uint64_t priority;
  std::uint64_t cost;
};

#ifdef FIXED
using Queue = std::vector<Job>;
#else
using Queue = std::list<Job>;
#endif

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

bool comes_first(const Job& one, const Job& other) { return one.priority < other.priority; }

std::uint64_t take_turn(Queue& queue, std::uint64_t turn) {
  std::uint64_t total = 0;
  for (Job& job : queue) {
    job.cost = mix(job.cost + turn);
    total += job.cost % 1000;
  }
  return total;
}

}  // namespace

int main() {
  constexpr std::uint64_t kJobs = 1'000'000;
  Queue queue;
  for (std::uint64_t job = 0; job < kJobs; ++job) {
    queue.push_back({mix(mix(job)), job});
  }
#ifdef FIXED
  std::stable_sort(queue.begin(), queue.end(), comes_first);
#else
  queue.sort(comes_first);
#endif
  std::uint64_t checksum = 0;
  for (std::uint64_t turn = 0; turn < 14; ++turn) {
    checksum += take_turn(queue, turn);
    for (int step = 0; step < 15'000'000; ++step) {
      checksum = mix(checksum + 1);
    }
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
