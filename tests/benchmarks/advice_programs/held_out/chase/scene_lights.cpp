// Adds up the light that each frame receives from the lamps of a scene, which are sorted by depth.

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

void insert(Lamp** link, std::uint32_t depth) {
  while (*link) {
    link = depth < (*link)->depth ? &(*link)->nearer : &(*link)->farther;
  }
  *link = new Lamp{nullptr, nullptr, depth, {depth % 251, depth % 241, depth % 239}};
}

#ifdef FIXED
Lamp* pack(const Lamp* lamp, std::vector<Lamp>& packed) {
  if (!lamp) {
    return nullptr;
  }
  Lamp& copy = packed.emplace_back(*lamp);
  copy.nearer = pack(lamp->nearer, packed);
  copy.farther = pack(lamp->farther, packed);
  return &copy;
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
  Lamp* scene = nullptr;
  for (int lamp = 0; lamp < kLamps; ++lamp) {
    insert(&scene, noise(noise(lamp)));
  }
#ifdef FIXED
  std::vector<Lamp> packed;
  packed.reserve(kLamps);
  scene = pack(scene, packed);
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
