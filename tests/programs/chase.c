// Follows a linked list with `p = p->next`, which overwrites the register that held the address.

#include "known_answer.h"

#define NODE_COUNT (1 << 19)

struct Node {
  _Alignas(64) uint64_t unused;
  struct Node* next;
};

struct Node nodes[NODE_COUNT];

HOT_FUNCTION struct Node* chase(struct Node* node, long count) {
#pragma GCC unroll 1
  for (long i = 0; i < count; ++i) {
    node = node->next;
  }
  return node;
}

int main(int argc, char** argv) {
  announce("nodes", nodes, sizeof nodes);
  // The generator has a full period modulo any power of two, so this is one cycle of all nodes.
  for (uint64_t i = 0; i < NODE_COUNT; ++i) {
    nodes[i].next = &nodes[next_random(i) % NODE_COUNT];
  }
  const double end = thread_seconds() + seconds_argument(argc, argv);
  for (struct Node* node = nodes; thread_seconds() < end;) {
    node = chase(node, 100000);
  }
  return 0;
}
