// Counts events at random in a hash table of linked nodes, which is small enough for the cache.

#include <cstdint>
#include <cstdio>
#include <unordered_map>

struct Tally {
  std::uint64_t events;
  char description[64];
  std::uint64_t bytes;
};

namespace {

constexpr std::uint64_t kCodes = 200;
constexpr std::uint64_t kEvents = 90'000'000;

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

}  // namespace

int main() {
  std::unordered_map<std::uint64_t, Tally> tallies;
  for (std::uint64_t number = 0; number < kEvents; ++number) {
    const std::uint64_t event = mix(mix(number));
    Tally& tally = tallies[mix(event % kCodes)];
    ++tally.events;
    tally.bytes += event >> 54;
  }
  std::uint64_t checksum = 0;
  for (const auto& [code, tally] : tallies) {
    checksum += code * tally.events + tally.bytes;
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
