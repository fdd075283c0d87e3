// Decodes a bit stream with an adaptive model, whose next context depends on the last symbol.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { kContexts = 1 << 27, kSymbols = 30000000, kAlignment = 2 << 20 };

struct Decoder {
  uint16_t* odds;
  uint64_t history;
  uint64_t input;
};

static uint16_t* new_model(void) {
  const size_t bytes = kContexts * sizeof(uint16_t);
  uint16_t* odds = aligned_alloc(kAlignment, bytes);
#ifdef FIXED
  madvise((void*)((uintptr_t)odds & -4096), bytes, MADV_HUGEPAGE);
#endif
  memset(odds, 0x80, bytes);
  return odds;
}

__attribute__((noinline)) static unsigned decode(struct Decoder* decoder) {
  uint16_t* odds = &decoder->odds[decoder->history * 0x9e3779b97f4a7c15U >> 37];
  decoder->input = decoder->input * 6364136223846793005U + 1442695040888963407U;
  const unsigned symbol = (decoder->input >> 48) * 256 / (*odds + 1U) % 256;
  *odds += ((int)(symbol << 8) - *odds) / 16;
  decoder->history = decoder->history << 8 | symbol;
  return symbol;
}

static uint32_t update_crc(uint32_t crc, unsigned symbol) {
  crc ^= symbol;
  for (int bit = 0; bit < 8; ++bit) {
    crc = crc >> 1 ^ (0xedb88320U & -(crc & 1));
  }
  return crc;
}

int main(void) {
  struct Decoder decoder = {.odds = new_model(), .history = 1, .input = 42};
  uint32_t crc = ~0U;
  for (int i = 0; i < kSymbols; ++i) {
    crc = update_crc(crc, decode(&decoder));
  }
  printf("%u\n", crc);
  free(decoder.odds);
  return 0;
}
