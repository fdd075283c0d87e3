// Many small nodes from one site, between as many from another.

#include "truth.h"

enum { kNodes = 4000 };

struct Node {
  struct Node* next;
  char name[56];
  long value;
};

void* volatile spacer;
volatile long total;
const char* object;

HOT_FUNCTION struct Node* new_node(struct Node* next, long value) {
  struct Node* node = ALLOCATED(object, "Node", malloc(sizeof *node));
  node->next = next;
  node->value = value;
  return node;
}

HOT_FUNCTION long walk(const struct Node* node) {
  long sum = 0;
  for (; node != NULL; node = node->next) {
    sum += node->value;
  }
  return sum;
}

int main(int argc, char** argv) {
  struct Node* list = NULL;
  for (long i = 0; i < kNodes; ++i) {
    list = new_node(list, i);
    spacer = malloc(sizeof *list + 16 * (size_t)(i % 7));
    TOUCHES("walk", list->next, object, "Node::next");
    TOUCHES("walk", list->value, object, "Node::value");
  }
  REPEAT_FOR(seconds_argument(argc, argv)) {
    for (int round = 0; round < 20; ++round) {
      total = walk(list);
    }
  }
  return 0;
}
