#include "habits.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

char** arguments;
char* own_path;

static volatile unsigned table[4096];

__attribute__((noinline)) void work_steps(long steps) {
  unsigned state = 1;
  for (long step = 0; step < steps; ++step) {
    state = state * 1664525 + 1013904223;
    table[state >> 20] += state;
  }
}

static long clock_us(clockid_t clock) {
  struct timespec time;
  if (clock_gettime(clock, &time) != 0) {
    abort();
  }
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static long cpu_time_us(void) { return clock_us(CLOCK_THREAD_CPUTIME_ID); }

// Reading the clock can let the scheduler in between kernel ticks, so it is read seldom.
void work(int milliseconds) {
  const long end = cpu_time_us() + milliseconds * 1000L;
  for (long left = milliseconds * 1000L; left > 0; left = end - cpu_time_us()) {
    work_steps(100000 + left * 300);
  }
}

// On a busy machine a brief thread may run only between the kernel's ticks, and no CPU timer can
// then fire. This clock, the thread's CPUCLOCK_PROF, counts the ticks that have found it running.
void work_through_ticks(void) {
  enum { kTickClock = -4, kFourSlowestTicksUs = 40000 };
  const long start = clock_us(kTickClock);
  do {
    work_steps(1000000);
  } while (clock_us(kTickClock) - start < kFourSlowestTicksUs);
}

void* map_pages(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void handle(int signal, void (*handler)(int), int flags) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  sigaction(signal, &action, NULL);
}

void print_status(const char* label, int status) { printf("%s: status %#x\n", label, status); }

void in_child(const char* label, void (*function)(void)) {
  const pid_t child = fork();
  if (child == 0) {
    function();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  print_status(label, status);
}

void skip(const char* reason) {
  puts(reason);
  exit(77);
}

int main(int count, char** words) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  own_path = words[0];
  arguments = words + 2;
  const struct Habit* const groups[] = {signal_habits,   fault_habits,  thread_habits,
                                        process_habits,  memory_habits, mapping_habits,
                                        delivery_habits, limit_habits};
  for (size_t group = 0; count > 1 && group < sizeof groups / sizeof *groups; ++group) {
    for (const struct Habit* habit = groups[group]; habit->name != NULL; ++habit) {
      if (strcmp(habit->name, words[1]) == 0) {
        habit->run();
        return 0;
      }
    }
  }
  fputs("habits: no such habit\n", stderr);
  return 2;
}
