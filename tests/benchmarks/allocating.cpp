// The programs that tests/benchmarks/heap times. The argument names one.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <vector>

namespace {

std::uint64_t fill_maps() {
  std::mt19937_64 random(1);
  std::map<std::uint64_t, std::uint64_t> ordered;
  std::unordered_map<std::uint64_t, std::uint64_t> hashed;
  for (std::uint64_t index = 0; index < 1'500'000; ++index) {
    const std::uint64_t key = random();
    ordered[key] = index;
    hashed[key] = index;
  }
  return ordered.begin()->second + hashed.size();
}

// Each of two threads makes 20 million calls of malloc, and keeps `held` blocks at a time.
std::uint64_t churn(std::size_t held) {
  const auto loop = [held] {
    std::vector<void*> blocks(held);
    for (std::size_t index = 0; index < 20'000'000; ++index) {
      void*& block = blocks[index & (held - 1)];
      std::free(block);
      block = std::malloc(16 + index % 200);
    }
    for (void* block : blocks) {
      std::free(block);
    }
  };
  std::thread other(loop);
  loop();
  other.join();
  return held;
}

std::uint64_t gather() {
  std::vector<std::uint64_t> table(8 << 20, 1);
  std::uint64_t sum = 0;
  std::uint64_t state = 1;
  for (int round = 0; round < 1000; ++round) {
    std::vector<std::uint64_t> results(100'000);
    for (std::uint64_t& result : results) {
      state = state * 6364136223846793005 + 1442695040888963407;
      result = table[state >> 41];
    }
    sum += results[state % results.size()];
  }
  return sum;
}

}  // namespace

int main(int count, char** arguments) {
  const std::string_view name = count == 2 ? arguments[1] : "";
  if (name != "maps" && name != "pairs" && name != "churn" && name != "rare") {
    std::fputs("usage: allocating maps|pairs|churn|rare\n", stderr);
    return 2;
  }
  std::printf("%lu\n", name == "maps"   ? fill_maps()
                       : name == "rare" ? gather()
                                        : churn(name == "pairs" ? 1 : 1024));
  return 0;
}
