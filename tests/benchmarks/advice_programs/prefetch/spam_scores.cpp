// Scores messages with a linear model over hashed word features.

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

constexpr std::size_t kFeatures = 1 << 23;
constexpr std::size_t kWords = 4096;
constexpr int kMessages = 3000;
[[maybe_unused]] constexpr std::size_t kAhead = 16;

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
  return value ^ value >> 29;
}

[[gnu::noinline]] double score(const std::vector<float>& weights,
                               const std::vector<std::uint32_t>& words) {
  double odds = 0;
  for (std::size_t at = 0; at < kWords; ++at) {
#ifdef FIXED
    if (at + kAhead < kWords) {
      __builtin_prefetch(&weights[words[at + kAhead]]);
    }
#endif
    const double weight = weights[words[at]];
    odds += weight > 0 ? std::log1p(weight) : -std::log1p(std::exp(weight));
  }
  return odds;
}

}  // namespace

int main() {
  std::vector<float> weights(kFeatures);
  for (std::size_t at = 0; at < kFeatures; ++at) {
    weights[at] = static_cast<float>(mix(mix(at)) % 2000) / 500 - 2;
  }
  std::vector<std::uint32_t> words(kWords);
  std::uint64_t text = 1;
  double total = 0;
  for (int message = 0; message < kMessages; ++message) {
    for (std::uint32_t& word : words) {
      for (int letter = 0; letter < 6; ++letter) {
        text = mix(text + letter);
      }
      word = text % kFeatures;
    }
    total += score(weights, words);
  }
  std::printf("%.3f\n", total);
}
