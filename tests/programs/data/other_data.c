// Data that is neither heap nor an ordinary global, used by a second thread. The first one sleeps.

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "truth.h"

enum { kCount = 4096, kFileOffset = 1 << 16 };

static _Thread_local long per_thread[kCount];
volatile long total;

HOT_FUNCTION void add_up(const volatile long* numbers) {
  long sum = 0;
  for (int i = 0; i < kCount; ++i) {
    sum += numbers[i];
  }
  total = sum;
}

HOT_FUNCTION long* static_local(void) {
  static long history[kCount];
  return history;
}

static void* work(void* seconds) {
  long on_stack[kCount] = {0};
  const size_t bytes = sizeof on_stack;
  const long* const file =
      mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, open("numbers.bin", O_RDONLY), kFileOffset);
  const long* const all[] = {per_thread, static_local(), on_stack, file};
  const char* const names[] = {"thread-local per_thread", "static_local()::history",
                               "stack of thread 2", "file numbers.bin from offset 0x10000"};
  for (int i = 0; i < 4; ++i) {
    TOUCHES_EACH("add_up", *all[i], sizeof(long), kCount, names[i], "*");
  }
  fflush(stdout);
  REPEAT_FOR(*(double*)seconds) {
    for (int i = 0; i < 400; ++i) {
      add_up(all[i / 100]);
    }
  }
  return NULL;
}

int main(int argc, char** argv) {
  double seconds = seconds_argument(argc, argv);
  pthread_t thread;
  pthread_create(&thread, NULL, work, &seconds);
  return pthread_join(thread, NULL);
}
