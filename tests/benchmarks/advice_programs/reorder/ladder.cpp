// Runs a ladder of matches, in which each result decides who plays next.

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#ifdef FIXED
#include "advised.h"
#else
struct Player {
  std::uint32_t matches;
  std::string name;
  char club[96];
  std::string country;
  char motto[112];
  std::uint16_t recent_scores[4];
};
#endif

namespace {

constexpr std::uint64_t kPlayers = 30'000;
constexpr std::uint64_t kMatches = 40'000'000;

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

[[gnu::noinline]] std::uint64_t play(Player& player, std::uint64_t luck) {
  std::uint16_t& oldest = player.recent_scores[player.matches++ % 4];
  oldest = static_cast<std::uint16_t>(oldest / 2 + luck % 1000);
  return oldest;
}

}  // namespace

int main() {
  std::vector<std::unique_ptr<Player>> players;
  for (std::uint64_t number = 0; number < kPlayers; ++number) {
    Player& player = *players.emplace_back(std::make_unique<Player>());
    player.name = std::to_string(number);
    player.matches = mix(number) % 100;
  }
  std::uint64_t state = 1;
  for (std::uint64_t match = 0; match < kMatches; ++match) {
    state = mix(state + match + play(*players[state % kPlayers], mix(state)));
  }
  std::printf("%llu\n", static_cast<unsigned long long>(state));
}
