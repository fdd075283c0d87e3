// Objects whose numbers are known: two threads build lists of 150,000 nodes each, which the first
// thread then walks, and one buffer of 1 MiB at a time is taken 40 times.
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "../../programs/known_answer.h"

enum { kNodesInList = 150000, kBuffers = 40, kBufferBytes = 1 << 20 };

struct Node {
  struct Node* next;
  long values[5];
};

HOT_FUNCTION static void* build_list(void* head) {
  for (int count = 0; count < kNodesInList; ++count) {
    struct Node* const node = malloc(sizeof *node);
    node->next = head;
    node->values[0] = count;
    head = node;
  }
  return head;
}

HOT_FUNCTION static long walk(const struct Node* node) {
  long sum = 0;
  for (; node != NULL; node = node->next) {
    sum += node->values[0];
  }
  return sum;
}

int main(void) {
  pthread_t threads[2];
  void* lists[2];
  for (int index = 0; index < 2; ++index) {
    pthread_create(&threads[index], NULL, build_list, NULL);
  }
  for (int index = 0; index < 2; ++index) {
    pthread_join(threads[index], &lists[index]);
  }
  volatile long sum = 0;
  for (volatile int round = 0; round < kBuffers; ++round) {
    volatile char* const buffer = malloc(kBufferBytes);
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 100; clock() < end;) {
      sum += walk(lists[round % 2]);
      for (int index = 0; index < kBufferBytes; ++index) {
        buffer[index] = 1;
      }
    }
    free((void*)buffer);
  }
  return 0;
}
