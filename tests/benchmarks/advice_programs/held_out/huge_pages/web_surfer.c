// Follows the links of a web graph at random, and counts how often the walk meets each topic.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { kPages = 40000000, kLinks = 4, kTopics = 64, kClicks = 29000000 };

struct Page {
  uint32_t links[kLinks];
};

static uint32_t draw(uint64_t* seed) {
  *seed = *seed * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(*seed >> 32);
}

static struct Page* crawl(uint64_t* seed) {
  const size_t bytes = kPages * sizeof(struct Page);
  struct Page* web = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (web == MAP_FAILED) {
    abort();
  }
#ifdef FIXED
  madvise(web, bytes, MADV_HUGEPAGE);
#endif
  for (int page = 0; page < kPages; page++) {
    for (int link = 0; link < kLinks; link++) {
      web[page].links[link] = (uint32_t)((uint64_t)draw(seed) * kPages >> 32);
    }
  }
  return web;
}

int main(void) {
  uint64_t seed = 2024;
  const struct Page* web = crawl(&seed);
  uint64_t visits[kTopics] = {0};
  uint32_t page = 0;
  for (int click = 0; click < kClicks; click++) {
    page = web[page].links[draw(&seed) >> 30];
    visits[page % kTopics]++;
  }
  uint64_t checksum = page;
  for (int topic = 0; topic < kTopics; topic++) {
    checksum = checksum * 37 + visits[topic];
  }
  printf("%llu\n", (unsigned long long)checksum);
}
