// A struct that ends in an array of one element is used both ways: in an array, and with a tail.

#include "truth.h"

enum { kCount = 32768 };

struct Link {
  long key;
  long weights[1];
};

HOT_FUNCTION void count_keys(struct Link* links) {
  for (long i = 0; i < kCount; ++i) {
    ++links[i * 769 % kCount].key;
  }
}

HOT_FUNCTION void count_weights(struct Link* link, long count) {
  for (long i = 0; i < count; ++i) {
    ++link->weights[i * 769 % kCount];
  }
}

int main(int argc, char** argv) {
  const char* object;
  struct Link* many = ALLOCATED(object, "Link[32768]", calloc(kCount, sizeof *many));
  TOUCHES_EACH("count_keys", many->key, sizeof *many, kCount, object, "Link::key");
  struct Link* one = ALLOCATED(object, "Link", calloc(1, sizeof *one + kCount * sizeof(long)));
  TOUCHES_EACH("count_weights", one->weights[0], sizeof(long), kCount, object, "Link::weights");
  REPEAT_FOR(seconds_argument(argc, argv)) {
    count_keys(many);
    count_weights(one, kCount);
  }
  return 0;
}
