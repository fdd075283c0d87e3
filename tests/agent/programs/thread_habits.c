#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#include "habits.h"

static pthread_barrier_t barrier;
static atomic_int is_done;

static void* work_briefly(void* result) {
  pthread_barrier_wait(&barrier);
  work_steps(500000);
  return result;
}

static void has_200_threads(void) {
  pthread_t threads[200];
  long sum = 0;
  pthread_barrier_init(&barrier, NULL, 200);
  for (int wave = 0; wave < 2; ++wave) {
    for (long index = 0; index < 200; ++index) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      pthread_create(&threads[index], NULL, work_briefly, (void*)index);
    }
    for (int index = 0; index < 200; ++index) {
      void* result = NULL;
      pthread_join(threads[index], &result);
      sum += (long)result;
    }
  }
  printf("sum %ld\n", sum);
}

static sem_t finished;

static void work_as(const char* name) {
  prctl(PR_SET_NAME, name);
  work_through_ticks();
  sem_post(&finished);
}

static void on_timer(union sigval name) { work_as(name.sival_ptr); }

static int run_standard_thread(void* name) {
  work_as(name);
  return -5;
}

static void* block_all_and_work(void* unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  pthread_barrier_wait(&barrier);
  work_through_ticks();
  return unused;
}

// libc's own thread comes first, since libc takes the tick's signal as it makes its first.
static void has_each_kind_of_thread(void) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                           .sigev_notify_function = on_timer,
                           .sigev_value.sival_ptr = "of libc"};
  sem_init(&finished, 0, 0);
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL);
  sem_wait(&finished);

  thrd_t standard;
  int result = 0;
  thrd_create(&standard, run_standard_thread, "of C11");
  thrd_join(standard, &result);

  pthread_t posix;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&posix, NULL, block_all_and_work, NULL);
  pthread_setname_np(posix, "blocks all");
  pthread_barrier_wait(&barrier);
  pthread_join(posix, NULL);
  printf("result %d\n", result);
}

static void say_cleaned(void* name) { printf("%s cleaned up\n", (char*)name); }

static void* wait_for_ever(void* name) {
  sigset_t none;
  sigemptyset(&none);
  pthread_cleanup_push(say_cleaned, name);
  work(kSeveralTicksMs / 2);
  while (*(char*)name == 'p' ? ppoll(NULL, 0, NULL, &none) : sigsuspend(&none)) {
  }
  pthread_cleanup_pop(0);
  return NULL;
}

static void* outlive_first_thread(void* unused) {
  work(kSeveralTicksMs);
  puts("outlived");
  return unused;
}

// setgid makes libc signal every thread, with the very signal that the agent borrows.
static void cancels_threads_and_sets_ids(void) {
  char* const names[] = {"ppoll", "sigsuspend"};
  pthread_t thread;
  for (int index = 0; index < 2; ++index) {
    void* result = NULL;
    int failures = 0;
    pthread_create(&thread, NULL, wait_for_ever, names[index]);
    for (int round = 0; round < 20; ++round) {
      failures += setgid(getgid()) != 0;
    }
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("%d failures, cancelled: %d\n", failures, result == PTHREAD_CANCELED);
  }
  pthread_create(&thread, NULL, outlive_first_thread, NULL);
  pthread_exit(NULL);
}

// Each new mapping of a file sends the agent to /proc.
static void* map_and_work(void* unused) {
  for (int round = 0; round < 20; ++round) {
    void* const page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, 3, 0);
    work(4);
    munmap(page, 4096);
  }
  is_done = 1;
  return unused;
}

static void counts_on_the_lowest_descriptor(void) {
  closefrom(3);
  const int file = open(own_path, O_RDONLY);
  pthread_t thread;
  pthread_create(&thread, NULL, map_and_work, NULL);
  int surprises = 0;
  while (!is_done) {
    surprises += dup(file) != 4;
    closefrom(4);
  }
  printf("file %d, %d surprises\n", file, surprises);
}

enum { kBlockWords = 16384 };
static _Atomic(long*) block;
static _Atomic(long*) block_in_use;

static void* replace_blocks(void* unused) {
  while (!is_done) {
    long* const old = atomic_exchange(&block, map_pages(kBlockWords * sizeof(long)));
    while (block_in_use == old) {
    }
    munmap(old, kBlockWords * sizeof(long));
  }
  return unused;
}

// A burst's claim on a block is private to it, so the other thread unmaps the block under it.
static void unmaps_from_another_thread(void) {
  pthread_t thread;
  long sum = 0;
  block = map_pages(kBlockWords * sizeof(long));
  pthread_create(&thread, NULL, replace_blocks, NULL);
  for (long round = 0; round < 1500000; ++round) {
    long* const claimed = block_in_use = block;
    sum += claimed == block ? claimed[round % 8] : 0;
    block_in_use = NULL;
  }
  is_done = 1;
  pthread_join(thread, NULL);
  printf("sum %ld\n", sum);
}

const struct Habit thread_habits[] = {
    {"has_200_threads", has_200_threads},
    {"has_each_kind_of_thread", has_each_kind_of_thread},
    {"cancels_threads_and_sets_ids", cancels_threads_and_sets_ids},
    {"counts_on_the_lowest_descriptor", counts_on_the_lowest_descriptor},
    {"unmaps_from_another_thread", unmaps_from_another_thread},
    {NULL, NULL}};
