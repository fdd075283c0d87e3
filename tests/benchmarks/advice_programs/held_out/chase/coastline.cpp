// Refines a coastline by splitting random edges, then measures it from many viewpoints.

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <list>
#include <random>
#include <vector>

struct Point {
  double x;
  double y;
};

constexpr size_t kPoints = 400'000;
constexpr int kViews = 20;

static std::list<Point> Refine() {
  std::mt19937 random(9);
  std::list<Point> coast = {{0, 0}, {1000, 0}};
  std::vector<std::list<Point>::iterator> ends = {std::next(coast.begin())};
  while (coast.size() < kPoints) {
    const auto end = ends[random() % ends.size()];
    const Point start = *std::prev(end);
    const double bend = (static_cast<double>(random() % 101) - 50) / 200;
    const Point middle = {(start.x + end->x) / 2 + bend * (end->y - start.y),
                          (start.y + end->y) / 2 - bend * (end->x - start.x)};
    ends.push_back(coast.insert(end, middle));
  }
  return coast;
}

template <typename Points>
[[gnu::noinline]] static double ApparentLength(const Points& coast, double tilt) {
  double length = 0;
  Point last = coast.front();
  for (const Point& point : coast) {
    length += std::hypot(point.x - last.x, (point.y - last.y) * tilt);
    last = point;
  }
  return length;
}

[[gnu::noinline]] static double MeanTide(int view) {
  double sum = 0;
  for (int minute = 0; minute < 1'000'000; ++minute) {
    sum += std::sin(minute / 118.6 + view) * std::cos(minute / 3384.0);
  }
  return sum / 1'000'000;
}

int main() {
  const std::list<Point> refined = Refine();
#ifdef FIXED
  const std::vector<Point> coast(refined.begin(), refined.end());
#else
  const std::list<Point>& coast = refined;
#endif
  double checksum = 0;
  for (int view = 1; view <= kViews; ++view) {
    checksum += ApparentLength(coast, 1.0 * view / kViews) + MeanTide(view);
  }
  std::printf("%.6f\n", checksum);
}
