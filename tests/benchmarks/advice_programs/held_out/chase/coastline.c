// Refines a coastline by adding points at random places, then measures it in several projections.

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct Point {
  double x;
  double y;
  struct Point* next;
};

enum { kPoints = 700000, kProjections = 13, kSeriesTerms = 12000000 };

static struct Point* added[kPoints];

static struct Point* survey(void) {
  uint64_t seed = 5;
  for (int count = 0; count < kPoints; count++) {
    struct Point* point = added[count] = calloc(1, sizeof *point);
    if (!point) {
      abort();
    }
    seed = seed * 6364136223846793005U + 11;
    if (count > 0) {
      struct Point* before = added[(seed >> 33) % count];
      *point = (struct Point){before->x + (double)(seed >> 20 & 255) - 128,
                              before->y + (double)(seed >> 12 & 255) - 128, before->next};
      before->next = point;
    }
  }
  return added[0];
}

#ifdef FIXED
static struct Point* pack(const struct Point* point) {
  static struct Point packed[kPoints];
  for (int i = 0; point; point = point->next, i++) {
    packed[i] = (struct Point){point->x, point->y, point->next ? &packed[i + 1] : NULL};
  }
  return packed;
}
#endif

static double stretch_of(int projection) {
  double sum = 0;
  for (int term = 1; term <= kSeriesTerms; term++) {
    sum = (sum + 1) / (1 + (double)projection / term);
  }
  return sum * (projection + 1) / kSeriesTerms + projection / 10.0;
}

static double length_of(const struct Point* point, double stretch) {
  double length = 0;
  for (; point->next; point = point->next) {
    const double east = (point->next->x - point->x) * stretch;
    const double north = point->next->y - point->y;
    length += sqrt(east * east + north * north);
  }
  return length;
}

int main(void) {
  const struct Point* coast = survey();
#ifdef FIXED
  coast = pack(coast);
#endif
  double total = 0;
  for (int projection = 0; projection < kProjections; projection++) {
    total += length_of(coast, stretch_of(projection));
  }
  printf("%.0f\n", total);
}
