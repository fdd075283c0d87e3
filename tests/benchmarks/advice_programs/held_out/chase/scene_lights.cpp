// Adds up the light that each frame receives from the lamps of a scene, which are sorted by depth.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

constexpr int kLamps = 450'000;
constexpr int kFrames = 70;
constexpr int kDitherSteps = 2'000'000;

struct Lamp {
  Lamp* nearer = nullptr;
  Lamp* farther = nullptr;
  std::uint32_t depth = 0;
  std::uint32_t colour[3] = {};
};

std::uint32_t noise(std::uint32_t value) {
  value = (value ^ value >> 15) * 0x2c1b3c6dU + 1;
  return value ^ value >> 12;
}

Lamp lamp_at(std::uint32_t depth) {
  return {nullptr, nullptr, depth, {depth % 251, depth % 241, depth % 239}};
}

#ifdef FIXED
Lamp* build(std::uint32_t* first, std::uint32_t* end, std::vector<Lamp>& packed) {
  if (first == end) {
    return nullptr;
  }
  Lamp& lamp = packed.emplace_back(lamp_at(*first++));
  std::uint32_t* const middle =
      std::partition(first, end, [&](std::uint32_t depth) { return depth < lamp.depth; });
  lamp.nearer = build(first, middle, packed);
  lamp.farther = build(middle, end, packed);
  return &lamp;
}
#else
void insert(Lamp** link, std::uint32_t depth) {
  while (*link) {
    link = depth < (*link)->depth ? &(*link)->nearer : &(*link)->farther;
  }
  *link = new Lamp(lamp_at(depth));
}
#endif

std::uint64_t light_from(const Lamp* lamp, std::uint32_t filter) {
  std::uint64_t light = 0;
  for (; lamp; lamp = lamp->farther) {
    light += lamp->colour[filter % 3] * (~lamp->depth >> 20);
    light += light_from(lamp->nearer, filter);
  }
  return light;
}

}  // namespace

int main() {
#ifdef FIXED
  std::vector<std::uint32_t> depths(kLamps);
  for (int lamp = 0; lamp < kLamps; ++lamp) {
    depths[lamp] = noise(noise(lamp));
  }
  std::vector<Lamp> packed;
  packed.reserve(kLamps);
  const Lamp* scene = build(depths.data(), depths.data() + kLamps, packed);
#else
  Lamp* scene = nullptr;
  for (int lamp = 0; lamp < kLamps; ++lamp) {
    insert(&scene, noise(noise(lamp)));
  }
#endif
  std::uint32_t filter = 1;
  unsigned long long checksum = 0;
  for (int frame = 0; frame < kFrames; ++frame) {
    for (int step = 0; step < kDitherSteps; ++step) {
      filter = noise(filter + step);
    }
    checksum = checksum * 31 + light_from(scene, filter);
  }
  std::printf("%llu\n", checksum);
}
