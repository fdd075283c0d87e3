#include "busy_scenarios.h"

#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "expect.h"

// Far more blocks come and go than the budget allows, beside a list that grows.
OWN_FRAME void churn() {
  void* const freed = opaque(malloc(24));
  free(freed);
  void* list = nullptr;
  for (int round = 0; round < 1'000'000; ++round) {
    void* const brief = opaque(malloc(24));
    if (round % 250'000 == 249'999) {
      void* const rare = malloc(100);
      expect("rare", rare, 100, "malloc");
      expect("growing", list, 40, "malloc");
      free(rare);
    }
    free(brief);
    if (round % 16 == 0) {
      void* const node = malloc(40);
      *static_cast<void**>(node) = list;
      list = node;
    }
  }
  expect("reused", freed, 0);
}

// Blocks that last, and blocks that soon go, lie side by side.
OWN_FRAME void mingle() {
  void* queue[64] = {};
  void* list = nullptr;
  for (int round = 0; round < 600'000; ++round) {
    free(queue[round % 64]);
    void* const node = malloc(40);
    *static_cast<void**>(node) = list;
    list = node;
    queue[round % 64] = malloc(40);
    free(opaque(malloc(200)));  // This uses up the budget.
    if (round % 50'000 == 49'999) {
      expect("lasting", node, 40, "malloc");
    }
  }
}

// Each entry is replaced, but only once it is old.
OWN_FRAME void cache() {
  static void* entries[100'000];
  for (int generation = 0; generation < 3; ++generation) {
    usleep(300'000);
    for (void*& entry : entries) {
      void* const fresh = malloc(56);
      free(entry);
      entry = fresh;
    }
  }
  for (int index = 999; index < 100'000; index += 9000) {
    expect("entry", entries[index], 56, "malloc");
  }
}

OWN_FRAME void grow() {
  while (clock() < CLOCKS_PER_SEC / 4) {
    for (int round = 0; round < 10'000; ++round) {
      opaque(malloc(16));
    }
  }
}

namespace {

// Every node has a stack of its own.
OWN_FRAME void* grow_tree(int height) {
  auto** const node = static_cast<void**>(malloc(2 * sizeof(void*)));
  node[0] = height > 0 ? grow_tree(height - 1) : nullptr;
  node[1] = height > 0 ? grow_tree(height - 1) : nullptr;
  return node;
}

}  // namespace

void tree() {
  for (void* node = grow_tree(18); node != nullptr; node = static_cast<void**>(node)[1]) {
    expect("node", node, 2 * sizeof(void*), "malloc");
  }
}

namespace {

template <int kDepth>
OWN_FRAME void* wrap() {
  if constexpr (kDepth == 0) {
    return opaque(realloc(opaque(malloc(16)), 88));
  } else {
    return opaque(wrap<kDepth - 1>());
  }
}

}  // namespace

// Two callers of a deep wrapper take turns, and nothing that they make is ever released.
OWN_FRAME void build() {
  for (int round = 1; round <= 300'000; ++round) {
    void* const first = wrap<8>();
    void* const second = wrap<8>();
    if (round % 50'000 == 0) {
      expect("first", first, 88, "realloc", false);
      expect("second", second, 88, "realloc", false);
    }
  }
}

namespace {

OWN_FRAME void use_small(volatile char* block) {
  for (int index = 0; index < 40; ++index) {
    block[index] = 1;
  }
}

OWN_FRAME void use_large(volatile char* block) {
  for (int index = 0; index < 40; ++index) {
    block[index] = 2;
  }
}

}  // namespace

// Two objects take turns at one address, many times within a burst's reach.
OWN_FRAME void alternate() {
  auto* const lasting = static_cast<char*>(malloc(777));
  while (clock() < CLOCKS_PER_SEC / 3) {
    for (int round = 0; round < 10'000; ++round) {
      auto* block = static_cast<char*>(malloc(201));
      use_small(block);
      free(block);
      block = static_cast<char*>(malloc(202));
      use_large(block);
      use_large(lasting);
      free(block);
    }
  }
}
