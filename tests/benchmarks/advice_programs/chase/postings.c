// Builds an index of words, each with the documents that it is in, and answers queries from it.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { kWords = 20000, kPostings = 4000000, kQueries = 50000 };

#ifdef FIXED
struct Word {
  uint32_t* documents;
  size_t count;
  size_t room;
};

static void add(struct Word* word, uint32_t document) {
  if (word->count == word->room) {
    word->room = 2 * word->room + 16;
    word->documents = reallocarray(word->documents, word->room, sizeof *word->documents);
  }
  word->documents[word->count++] = document;
}

static uint64_t score(const struct Word* word) {
  uint64_t total = 0;
  for (size_t index = 0; index < word->count; ++index) {
    total += word->documents[index] % 97;
  }
  return total;
}
#else
struct Posting {
  struct Posting* next;
  uint32_t document;
};

struct Word {
  struct Posting* postings;
};

static void add(struct Word* word, uint32_t document) {
  struct Posting* posting = malloc(sizeof *posting);
  *posting = (struct Posting){word->postings, document};
  word->postings = posting;
}

static uint64_t score(const struct Word* word) {
  uint64_t total = 0;
  for (const struct Posting* posting = word->postings; posting != NULL; posting = posting->next) {
    total += posting->document % 97;
  }
  return total;
}
#endif

static uint64_t mix(uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15U;
  return value ^ value >> 29;
}

static struct Word words[kWords];

int main(void) {
  for (uint32_t posting = 0; posting < kPostings; ++posting) {
    add(&words[mix(mix(posting)) % kWords], posting / 50);
  }
  uint64_t checksum = 0;
  for (uint64_t query = 0; query < kQueries; ++query) {
    checksum += score(&words[mix(mix(query)) % kWords]);
    // Stands for parsing the query and formatting the answer.
    for (int step = 0; step < 2000; ++step) {
      checksum = mix(checksum + 1);
    }
  }
  printf("%llu\n", (unsigned long long)checksum);
  return 0;
}
