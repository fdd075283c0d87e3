// Counts the words of a long sequence in a table, and scores each by how often it has come.

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

constexpr std::size_t kSlots = std::size_t{1} << 26;
constexpr std::size_t kWords = std::size_t{1} << 21;

std::size_t slot_of(std::uint64_t word) { return word * 0x9e3779b97f4a7c15U >> 38; }

double count_words(const std::vector<std::uint64_t>& words, std::vector<std::uint32_t>& counts) {
  double score = 0;
  for (std::size_t index = 0; index < words.size(); ++index) {
#ifdef FIXED
    __builtin_prefetch(&counts[slot_of(words[(index + 16) % kWords])]);
#endif
    const double seen = ++counts[slot_of(words[index])];
    const auto position = static_cast<double>(index % 1000);
    score += std::log(seen + position) * std::exp(-seen / 8) + std::sin(seen + position);
  }
  return score;
}

}  // namespace

int main() {
  std::vector<std::uint32_t> counts(kSlots);
  std::vector<std::uint64_t> words(kWords);
  std::uint64_t state = 1;
  double score = 0;
  for (int chunk = 0; chunk < 5; ++chunk) {
    for (std::uint64_t& word : words) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      word = state >> 20;
    }
    score += count_words(words, counts);
  }
  std::printf("%.3f\n", score);
}
