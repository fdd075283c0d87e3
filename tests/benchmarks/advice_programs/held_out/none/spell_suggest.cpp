// Suggests the nearest word of a small dictionary for each misspelling, by edit distance.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <random>
#include <string>
#include <vector>

constexpr size_t kLongest = 14;
constexpr size_t kWords = 4000;
constexpr int kQueries = 2000;

static std::string RandomWord(std::mt19937& random) {
  std::string word(4 + random() % (kLongest - 3), ' ');
  for (char& letter : word) {
    letter = static_cast<char>('a' + random() % 26);
  }
  return word;
}

static int Distance(const std::string& from, const std::string& to) {
  std::array<int, kLongest + 1> row;
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    int diagonal = row[0]++;
    for (size_t j = 1; j <= to.size(); ++j) {
      const int replaced = diagonal + (letter != to[j - 1]);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row[to.size()];
}

int main() {
  std::mt19937 random(21);
  std::vector<std::string> dictionary(kWords);
  std::ranges::generate(dictionary, [&] { return RandomWord(random); });
  uint64_t checksum = 0;
  for (int query = 0; query < kQueries; ++query) {
    const std::string typed = RandomWord(random);
    std::pair<int, size_t> best = {kLongest + 1, 0};
    for (size_t word = 0; word < kWords; ++word) {
      best = std::min(best, {Distance(typed, dictionary[word]), word});
    }
    checksum = checksum * 37 + best.second;
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
