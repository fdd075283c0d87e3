#include <cstdio>
#include <map>
#include <stdexcept>

int main() {
  std::map<unsigned, unsigned> counts;
  unsigned state = 1;
  unsigned misses = 0;
  for (int step = 0; step < 150'000; ++step) {
    state = state * 1664525 + 1013904223;
    ++counts[state >> 14];
    try {
      state += step % 50 == 0 ? counts.at(state >> 15) : 0;
    } catch (const std::out_of_range&) {
      ++misses;
    }
  }
  std::printf("%zu keys, %u misses\n", counts.size(), misses);
}
