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
  // Jobs come in any order, and each goes to its place in the queue.
  Queue queue(kJobs);
#ifndef FIXED
  std::vector<Queue::iterator> places;
  for (auto place = queue.begin(); place != queue.end(); ++place) {
    places.push_back(place);
  }
  for (std::uint64_t job = 0; job < kJobs; ++job) {
    queue.splice(queue.end(), queue, places[mix(job) % kJobs]);
  }
#endif
  std::uint64_t priority = 0;
  for (Job& job : queue) {
    job = {priority, mix(priority)};
    ++priority;
  }
  std::uint64_t checksum = 0;
  for (std::uint64_t turn = 0; turn < 14; ++turn) {
    checksum += take_turn(queue, turn);
    for (int step = 0; step < 15'000'000; ++step) {
      checksum = mix(checksum + 1);
    }
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
