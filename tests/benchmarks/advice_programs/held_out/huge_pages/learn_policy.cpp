// Learns the value of each action in each state of a large maze, by acting greedily.

#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr std::size_t kStates = 32'000'000;
constexpr int kActions = 4;
constexpr int kEpisodes = 2700;
constexpr int kSteps = 10'000;

struct State {
  float values[kActions];

  int best_action() const {
    int best = 0;
    for (int action = 1; action < kActions; ++action) {
      best = values[action] > values[best] ? action : best;
    }
    return best;
  }
};

std::uint64_t outcome(std::uint64_t world, std::uint64_t action) {
  world = (world + action + 1) * 0xd6e8feb86659fd93U;
  return world ^ world >> 32;
}

std::uint64_t run_episode(State* states, std::uint64_t world) {
  for (int step = 0; step < kSteps; ++step) {
    State& state = states[world % kStates];
    const int action = state.best_action();
    world = outcome(world, action);
    const float reward = static_cast<float>(world >> 56) / 256;
    state.values[action] += 0.25F * (reward - state.values[action]);
  }
  return world;
}

}  // namespace

int main() {
  constexpr std::size_t kBytes = kStates * sizeof(State);
  auto* states = static_cast<State*>(std::aligned_alloc(4096, kBytes));
  if (!states) {
    return 1;
  }
#ifdef FIXED
  madvise(states, kBytes, MADV_HUGEPAGE);
#endif
  for (std::size_t state = 0; state < kStates; ++state) {
    for (int action = 0; action < kActions; ++action) {
      states[state].values[action] = static_cast<float>(outcome(state * 4, action) >> 56) / 256;
    }
  }
  std::uint64_t world = 1;
  for (int episode = 0; episode < kEpisodes; ++episode) {
    world = run_episode(states, world + episode);
  }
  std::printf("%llu\n", static_cast<unsigned long long>(world));
  std::free(states);
}
