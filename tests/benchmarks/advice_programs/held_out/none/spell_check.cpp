// Finds the nearest word of a small dictionary to each misspelt word, by edit distance.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

constexpr size_t kLongest = 14;

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

static std::string random_word(uint64_t& state) {
  std::string word(4 + next_random(&state) % (kLongest - 3), ' ');
  for (char& letter : word) {
    letter = static_cast<char>('a' + next_random(&state) % 26);
  }
  return word;
}

static int edit_distance(const std::string& from, const std::string& to) {
  std::array<int, kLongest + 1> row{};
  std::iota(row.begin(), row.end(), 0);
  for (char letter : from) {
    int diagonal = row[0]++;
    for (size_t j = 1; j <= to.size(); j++) {
      int best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != to[j - 1])});
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row[to.size()];
}

int main() {
  uint64_t state = 10;
  std::vector<std::string> dictionary(5000);
  for (std::string& word : dictionary) {
    word = random_word(state);
  }
  uint64_t checksum = 0;
  for (int query = 0; query < 1800; query++) {
    std::string typed = random_word(state);
    int nearest = kLongest;
    for (const std::string& word : dictionary) {
      nearest = std::min(nearest, edit_distance(typed, word));
    }
    checksum = checksum * 31 + nearest;
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
