// A std::map too large for the caches, under insertions, searches and erasures.

#include <cstdint>
#include <cstdio>
#include <map>
#include <random>
#include <string>

int main() {
  constexpr std::uint64_t kKeys = 400'000;
  std::mt19937_64 random(1);
  std::map<std::string, std::uint64_t> map;
  std::uint64_t found = 0;
  for (std::uint64_t i = 0; i < kKeys; ++i) {
    map["key " + std::to_string(random() % kKeys)] = i;
    found += map.count("key " + std::to_string(random() % kKeys));
    map.erase("key " + std::to_string(random() % (4 * kKeys)));
  }
  return std::printf("%s\n", std::to_string(found).c_str()) < 0 ? 1 : 0;
}
