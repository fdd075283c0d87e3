// Sorts subtitle cues by their start, and measures their overlap at many playback speeds.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <list>
#include <vector>

namespace {

struct Cue {
  std::uint32_t start;
  std::uint32_t length;
};

constexpr int kCues = 400'000;
constexpr int kSpeeds = 16;

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
  return value ^ value >> 29;
}

template <typename Cues>
[[gnu::noinline]] std::uint64_t overlap(const Cues& cues, std::uint64_t speed) {
  std::uint64_t total = 0;
  std::uint64_t end = 0;
  for (const Cue& cue : cues) {
    if (end > cue.start) {
      total += end - cue.start;
    }
    end = std::max(end, cue.start + cue.length * speed / 100);
  }
  return total;
}

}  // namespace

int main() {
#ifdef FIXED
  std::vector<Cue> cues;
#else
  std::list<Cue> cues;
#endif
  for (int at = 0; at < kCues; ++at) {
    const std::uint64_t bits = mix(mix(at));
    cues.push_back(
        {static_cast<std::uint32_t>(bits % 1'000'000'000), static_cast<std::uint32_t>(bits >> 52)});
  }
#ifdef FIXED
  std::ranges::stable_sort(cues, {}, &Cue::start);
  const std::vector<Cue>& track = cues;
#else
  cues.sort([](const Cue& left, const Cue& right) { return left.start < right.start; });
  const std::list<Cue>& track = cues;
#endif
  std::uint64_t state = 1;
  for (int trial = 0; trial < kSpeeds; ++trial) {
    for (int draw = 0; draw < 10'000'000; ++draw) {
      state = mix(state + draw);
    }
    state += overlap(track, 50 + state % 100);
  }
  std::printf("%llu\n", static_cast<unsigned long long>(state));
}
