// Spends its time in libc's hand-written string functions and in floating point, on data that
// decides which addresses come next.

#define _GNU_SOURCE
#include <math.h>
#include <string.h>
#include <wchar.h>

#include "known_answer.h"

static char text[4096];
static char copy[4096];
static wchar_t wide[256];
static _Thread_local uint64_t histogram[64];

static void tally(uint64_t value) { ++histogram[value % 64]; }

HOT_FUNCTION void use_strings(size_t start, size_t length) {
  char* word = text + start;
  const char held = word[length];
  word[length] = '\0';
  tally(strlen(word) + strnlen(word, 40));
  tally((uint64_t)(stpcpy(copy + length, word) - copy));
  tally((uint64_t)strcmp(word, copy + length));
  tally((uint64_t)strncasecmp(word, text, length));
  tally((uint64_t)memcmp(word, copy + length, length + 1));
  tally((uintptr_t)strchr(word, 'q') + (uintptr_t)strrchr(word, 'c'));
  tally((uintptr_t)memchr(word, 'z', length) + (uintptr_t)memrchr(word, 'b', length));
  tally((uintptr_t)strstr(word, "ab") + strspn(word, "abcdefghijklm") + strcspn(word, "xyz"));
  memmove(copy + 3, copy, length);
  memset(copy + start, held, length);
  wmemset(wide, L'a', length % 200);
  wide[length % 200] = L'\0';
  tally(wcslen(wide));
  word[length] = held;
}

HOT_FUNCTION void use_numbers(double x) {
  char digits[64];
  tally((uint64_t)(100 * (sin(x) + exp(-x) + log(x + 1) + pow(x, 0.3) + sqrt(x) + 2)));
  tally((uint64_t)floor(x * 7) + (uint64_t)lrintf((float)x));
  tally((uint64_t)snprintf(digits, sizeof digits, "%g", x));
  const long double extended = strtold(digits, NULL);
  tally(extended * extended > 30 ? (uint64_t)(extended / 3) : 1);
}

int main(int argc, char** argv) {
  uint64_t state = 1;
  for (size_t i = 0; i < sizeof text - 1; ++i) {
    state = next_random(state);
    text[i] = (char)('a' + (state >> 40) % 26);
  }
  const double end = thread_seconds() + seconds_argument(argc, argv);
  while (thread_seconds() < end) {
    for (int i = 0; i < 1000; ++i) {
      state = next_random(state);
      use_strings((state >> 20) % 2000, (state >> 40) % (i % 4 == 0 ? 600 : 40));
      if (i % 4 == 0) {
        use_numbers((double)(state >> 50) / 1000);
      }
    }
  }
  return histogram[0] == 0;
}
