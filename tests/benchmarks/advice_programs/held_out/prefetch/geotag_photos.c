// Looks up the terrain under each photo of an album, and derives a tag from it.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kCells = 1 << 24, kPhotos = 1 << 20, kAlbums = 6, kAhead = 16 };

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
  return value ^ value >> 29;
}

static uint64_t tag_of(uint64_t terrain) {
  for (uint64_t level = 0; level < 12 + terrain % 2; ++level) {
    terrain = mix(terrain + level);
  }
  return terrain;
}

__attribute__((noinline)) static uint64_t tag_album(const uint64_t* map, const uint32_t* places) {
  uint64_t digest = 0;
  for (int photo = 0; photo < kPhotos; ++photo) {
#ifdef FIXED
    if (photo + kAhead < kPhotos) {
      __builtin_prefetch(&map[places[photo + kAhead]]);
    }
#endif
    digest += tag_of(map[places[photo]]);
  }
  return digest;
}

int main(void) {
  uint64_t* map = malloc(kCells * sizeof *map);
  uint32_t* places = malloc(kPhotos * sizeof *places);
  if (!map || !places) {
    abort();
  }
  for (int cell = 0; cell < kCells; ++cell) {
    map[cell] = mix(cell);
  }
  uint64_t digest = 1;
  for (int album = 0; album < kAlbums; ++album) {
    for (int photo = 0; photo < kPhotos; ++photo) {
      places[photo] = mix(mix(digest + photo)) % kCells;
    }
    digest += tag_album(map, places);
  }
  printf("%llu\n", (unsigned long long)digest);
  free(places);
  free(map);
}
