// Renders frames, each into a buffer of its own, and sums up their brightness.

#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

constexpr std::uint32_t kWidth = 4096;
constexpr std::uint32_t kHeight = 2560;
constexpr std::uint32_t kFrames = 36;

using Pixels = std::vector<std::uint32_t>;

[[gnu::noinline]] void render(Pixels& pixels, std::uint32_t frame) {
  std::uint32_t noise = frame + 1;
  for (std::uint32_t& pixel : pixels) {
    noise = noise * 1664525 + 1013904223;
    pixel += noise >> 8;
  }
}

[[gnu::noinline]] std::uint64_t brightness(const Pixels& pixels) {
  std::uint64_t sum = 0;
  for (const std::uint32_t pixel : pixels) {
    sum += (pixel & 255) + (pixel >> 8 & 255) + (pixel >> 16);
  }
  return sum;
}

}  // namespace

int main() {
  std::uint64_t checksum = 0;
#ifdef FIXED
  Pixels pixels;
#endif
  for (std::uint32_t frame = 0; frame < kFrames; ++frame) {
#ifdef FIXED
    pixels.assign(std::size_t{kWidth} * kHeight, 0);
#else
    Pixels pixels(std::size_t{kWidth} * kHeight);
#endif
    render(pixels, frame);
    checksum += brightness(pixels);
  }
  std::printf("%llu\n", static_cast<unsigned long long>(checksum));
}
