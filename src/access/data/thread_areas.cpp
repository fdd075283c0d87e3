#include "data/thread_areas.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace memprof::access {
namespace {

// A thread, from its start or an exec to its end or the next exec.
struct Life {
  std::uint64_t from = 0;
  std::uint64_t until = perfdata::kForever;
  std::uint32_t number = 0;
};

using LivesByThread = std::unordered_map<std::uint32_t, std::vector<Life>>;

LivesByThread replay_lives(std::vector<TaskEvent> events) {
  std::ranges::stable_sort(events, {}, &TaskEvent::time);
  LivesByThread lives;
  std::unordered_map<std::uint32_t, std::uint32_t> later_threads;  // by pid
  for (const TaskEvent& event : events) {
    std::vector<Life>& of_thread = lives[event.tid];
    if (!of_thread.empty()) {
      of_thread.back().until = std::min(of_thread.back().until, event.time);
    }
    if (event.begins) {
      std::uint32_t& count = later_threads[event.pid];
      count = event.tid == event.pid ? 0 : count + 1;
      of_thread.push_back({.from = event.time, .number = count + 1});
    }
  }
  return lives;
}

perfdata::HeapNotes date_areas(const LivesByThread& lives,
                               std::span<const perfdata::ThreadArea> areas,
                               std::vector<ThreadAreas::Owned>& owned) {
  perfdata::HeapNotes dated{.summary = {.tracked = true}};
  for (const perfdata::ThreadArea& area : areas) {
    const auto thread = lives.find(area.tid);
    if (thread == lives.end() || area.size > ~area.start) {
      continue;
    }
    const auto later = std::ranges::upper_bound(thread->second, area.time, {}, &Life::from);
    if (later != thread->second.begin() && area.time < later[-1].until) {
      const Life& life = later[-1];
      owned.push_back({area, life.number});
      dated.objects.push_back({.pid = area.pid,
                               .start = area.start,
                               .size = area.size,
                               .from = life.from,
                               .until = life.until});
    }
  }
  return dated;
}

}  // namespace

ThreadAreas::ThreadAreas(std::vector<TaskEvent> events, std::span<const perfdata::ThreadArea> areas)
    : lifetimes_(date_areas(replay_lives(std::move(events)), areas, owned_)), index_(lifetimes_) {}

}  // namespace memprof::access
