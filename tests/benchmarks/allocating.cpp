// The programs that tests/benchmarks/cost times. The argument names one.
#include <sys/resource.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <string_view>
#include <unordered_map>
#include <utility>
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

std::uint64_t allocate_and_free() {
  constexpr std::size_t kCalls = 200'000'000;
  for (std::size_t index = 0; index < kCalls; ++index) {
    void* volatile block = std::malloc(16 + index % 200);  // or the compiler drops the pair
    std::free(block);
  }
  return kCalls;
}

// A list, so that the program's memory is its objects and nothing else.
std::uint64_t hold_objects() {
  struct Node {
    Node* next;
    std::uint64_t value;
  };
  Node* head = nullptr;
  for (std::uint64_t index = 0; index < 50'000'000; ++index) {
    head = new Node{head, index};
  }
  std::uint64_t sum = 0;
  while (head != nullptr) {
    sum += head->value;
    delete std::exchange(head, head->next);
  }
  return sum;
}

template <int kRounds>
std::uint64_t gather() {
  std::vector<std::uint64_t> table(8 << 20, 1);
  std::uint64_t sum = 0;
  std::uint64_t state = 1;
  for (int round = 0; round < kRounds; ++round) {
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
  const std::map<std::string_view, std::uint64_t (*)()> programs{{"maps", fill_maps},
                                                                 {"pairs", allocate_and_free},
                                                                 {"rare", gather<1000>},
                                                                 {"rare-long", gather<5000>},
                                                                 {"live", hold_objects}};
  const auto program = programs.find(count == 2 ? arguments[1] : "");
  if (program == programs.end()) {
    std::fputs("usage: allocating maps|pairs|rare|rare-long|live\n", stderr);
    return 2;
  }
  std::printf("%lu\n", program->second());
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::fprintf(stderr, "peak KiB %ld\n", usage.ru_maxrss);
  return 0;
}
