// Programs at the edge of a limit: on memory, on signals, on the stack, or of what the kernel
// takes. NOLINTBEGIN(bugprone-command-processor,bugprone-unsafe-functions)

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "habits.h"

#define MIB ((size_t)1 << 20)

static void print_result(const char* label, long result) {
  printf("%s: %s\n", label, result < 0 ? strerror(errno) : "done");
}

static void* park(void* unused) {
  for (;;) {
    pause();
  }
  return unused;
}

static void start_parked_threads(int count) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
  for (pthread_t thread; count > 0 && pthread_create(&thread, &small, park, NULL) == 0;) {
    --count;
  }
  printf("%d threads refused\n", count);
}

static int is_resident(void* page) {
  unsigned char state = 0;
  return mincore(page, 1, &state) == 0 && (state & 1) != 0;
}

static void locks_its_memory(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = 8 * MIB;
  if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 || (geteuid() == 0 && setuid(65534) != 0)) {
    skip("this user may not lock 8 MiB");
  }
  void* const large = map_pages(16 * MIB);
  print_result("too much", mlockall(MCL_CURRENT));
  munmap(large, 16 * MIB);
  void* const earlier = map_pages(4096);
  print_result("all", mlockall(MCL_CURRENT | MCL_FUTURE));
  start_parked_threads(4);
  work(kSeveralTicksMs);
  printf("resident: %d and %d\n", is_resident(earlier), is_resident(map_pages(MIB)));
  printf("past the limit: %d\n", map_pages(8 * MIB) == MAP_FAILED);
}

static void shows_its_limits(void) {
  for (int index = 0; index < 2; ++index) {
    struct rlimit limit;
    getrlimit(index == 0 ? RLIMIT_AS : RLIMIT_DATA, &limit);
    printf("limit %lu of %lu\n", limit.rlim_cur / MIB, limit.rlim_max / MIB);
  }
}

static void limits_its_memory(void) {
  print_result("space", setrlimit(RLIMIT_AS, &(struct rlimit){96 * MIB, 128 * MIB}));
  print_result("data", setrlimit(RLIMIT_DATA, &(struct rlimit){90 * MIB, 90 * MIB}));
  print_result("upside down", setrlimit(RLIMIT_AS, &(struct rlimit){2, 1}));
  start_parked_threads(40);
  work(kSeveralTicksMs);
  void* const within = map_pages(80 * MIB);
  printf("refused: %d and %d\n", within == MAP_FAILED, map_pages(20 * MIB) == MAP_FAILED);
  munmap(within, 80 * MIB);
  shows_its_limits();
  execl(own_path, own_path, "shows_its_limits", NULL);
}

static void limits_its_signals(void) {
  work(kSeveralTicksMs);
  start_parked_threads(300);
  // The limit is for all of the user's processes.
  if (geteuid() != 0 || setuid(54321) != 0) {
    skip("only root can become a user with no other process");
  }
  start_parked_threads(40);
  setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){32, 32});
  start_parked_threads(40);
  usleep(50000);
  timer_t timer;
  print_result("timer", timer_create(CLOCK_MONOTONIC,
                                     &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer));
}

// Each has two of its own, its stack and the guard, and the kernel allows only so many.
static void counts_mappings_for_threads(void) {
  enum { kThreads = 500 };
  start_parked_threads(kThreads);
  work(kSeveralTicksMs);
  FILE* const maps = fopen("/proc/self/maps", "r");
  int lines = 0;
  for (int letter = 0; maps != NULL && (letter = getc(maps)) != EOF;) {
    lines += letter == '\n';
  }
  printf("%d mappings for each\n", lines / kThreads);
}

static void passes_bad_pointers(void) {
  char* const pages = map_pages(2 * MIB);
  mprotect(pages + MIB, MIB, PROT_NONE);
  char* const bad = pages + MIB;
  char* const unended = memset(bad - 4, 'x', 4);
  char* const words[] = {"true", NULL};
  static const unsigned long read_only[8] = {0};
  work(kSeveralTicksMs);
  print_result("path", execve(bad, words, environ));
  print_result("unended path", execve(unended, words, environ));
  print_result("environment", execve("/bin/true", words, (char**)bad));
  print_result("variable", execve("/bin/true", words, (char*[]){"A=1", unended, NULL}));
  print_result("new stack", sigaltstack((stack_t*)bad, NULL));
  print_result("old stack", sigaltstack(NULL, (stack_t*)read_only));
  print_result("mask", syscall(SYS_rt_sigprocmask, SIG_BLOCK, bad, NULL, 8));
  print_result("new action", syscall(SYS_rt_sigaction, SIGUSR1, bad - 8, NULL, 8));
  print_result("old action", syscall(SYS_rt_sigaction, SIGUSR1, NULL, read_only, 8));
  print_result("new limit", setrlimit(RLIMIT_AS, (struct rlimit*)bad));
  print_result("old limit", getrlimit(RLIMIT_AS, (struct rlimit*)read_only));
  print_result("clone3", syscall(SYS_clone3, bad, 88));
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  print_result("filter", prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, bad));
  print_result("steps", prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                              &(struct sock_fprog){1, (struct sock_filter*)bad}));
}

static void* volatile kept;

static void call_malloc(void) { kept = malloc(40); }
static void call_free(void) { free(kept); }
static void call_mmap(void) { kept = map_pages(4096); }
static void call_exec(void) { execlp("nonesuch", "nonesuch", NULL); }
static void call_system(void) { kept = system("true") == 0 ? NULL : own_path; }
static void call_spawn(void) {
  posix_spawnp(NULL, "true", NULL, NULL, (char*[]){"true", NULL}, environ);
  wait(NULL);
}
static void call_fork(void) {
  if (fork() == 0) {
    _exit(0);
  }
  wait(NULL);
}

// Prints how many bytes of a coroutine's stack each call takes.
static void measures_its_stack(void) {
  static char stack[1 << 16];
  static void (*const calls[])(void) = {call_malloc, call_free,  call_mmap, call_exec,
                                        call_system, call_spawn, call_fork};
  // A thread's first blocks are never deferred.
  for (int count = 0; count < 2000; ++count) {
    kept = malloc(1);
  }
  for (volatile size_t index = 0; index < sizeof calls / sizeof *calls; ++index) {
    ucontext_t home;
    ucontext_t coroutine;
    memset(stack, 'x', sizeof stack - 1);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &home;
    makecontext(&coroutine, calls[index], 0);
    swapcontext(&home, &coroutine);
    printf("%zu\n", sizeof stack - strspn(stack, "x"));
  }
}

const struct Habit limit_habits[] = {{"locks_its_memory", locks_its_memory},
                                     {"shows_its_limits", shows_its_limits},
                                     {"limits_its_memory", limits_its_memory},
                                     {"limits_its_signals", limits_its_signals},
                                     {"counts_mappings_for_threads", counts_mappings_for_threads},
                                     {"passes_bad_pointers", passes_bad_pointers},
                                     {"measures_its_stack", measures_its_stack},
                                     {NULL, NULL}};

// NOLINTEND(bugprone-command-processor,bugprone-unsafe-functions)
