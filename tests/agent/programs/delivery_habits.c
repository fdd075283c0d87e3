// Which thread a signal reaches, in what order and on what stack, and which calls it ends.

#include <errno.h>
#include <fenv.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "habits.h"

static atomic_int alarms;
static atomic_int misplaced;

static void note_alarm(int signal, siginfo_t* info, void* context) {
  misplaced +=
      gettid() != getpid() || info->si_code != SI_KERNEL || signal != SIGALRM || context == NULL;
  ++alarms;
}

static void* wait_for_ever(void* unused) {
  for (;;) {
    misplaced += pause() != 0;
  }
  return unused;
}

static void* work_for_ever(void* unused) {
  for (;;) {
    work_steps(kSeveralTicksSteps);
  }
  return unused;
}

// The argument, if there is one, is the number of alarms.
static void take_alarms(void* (*other_thread)(void*), int sleeps) {
  const struct sigaction action = {.sa_sigaction = note_alarm, .sa_flags = SA_SIGINFO};
  sigaction(SIGALRM, &action, NULL);
  pthread_t thread;
  pthread_create(&thread, NULL, other_thread, NULL);
  work(kSeveralTicksMs);
  const long count = arguments[0] != NULL ? strtol(arguments[0], NULL, 10) : 1000;
  for (int round = 0; round < count; ++round) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 200 + round * 37 % 400}}, NULL);
    while (alarms == round) {
      sleeps ? (void)poll(NULL, 0, 5) : work_steps(500);
    }
  }
  printf("%d alarms, %d misplaced\n", alarms, misplaced);
}

static void takes_alarms_beside_an_idle_thread(void) { take_alarms(wait_for_ever, 0); }

static void takes_alarms_beside_a_busy_thread(void) { take_alarms(work_for_ever, 1); }

static void do_nothing(int signal) { (void)signal; }

// Each new mapping has a profiler look at the map, while signals keep coming.
static void takes_a_storm_of_signals(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, wait_for_ever, NULL);
  handle(SIGALRM, do_nothing, SA_RESTART);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 60}, {0, 60}}, NULL);
  for (int round = 0; round < 300; ++round) {
    volatile char* const page = mmap(NULL, 4096, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int step = 0; step < 1000000; ++step) {
      (void)page[step % 4096];
    }
  }
  puts("weathered");
}

static atomic_int next_value;
static atomic_int faults;

static void check_queued(int signal, siginfo_t* info, void* context) {
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  faults += info->si_value.sival_int != next_value++;
  faults += !sigismember(&blocked, signal) || !sigismember(&blocked, SIGWINCH);
  faults += sigismember(&((ucontext_t*)context)->uc_sigmask, signal);
#if defined(__x86_64__)
  faults += fegetround() != FE_TONEAREST;
#endif
}

static void takes_queued_signals_in_order(void) {
  enum { kSignals = 3000 };
  struct sigaction action = {.sa_sigaction = check_queued, .sa_flags = SA_SIGINFO};
  sigaddset(&action.sa_mask, SIGWINCH);
  sigaction(SIGRTMIN, &action, NULL);
  const pid_t parent = getpid();
  if (fork() == 0) {
    for (int value = 0; value < kSignals; usleep(value % 3 == 0 ? 60 : 0)) {
      value += sigqueue(parent, SIGRTMIN, (union sigval){.sival_int = value}) == 0;
    }
    _exit(0);
  }
  fesetround(FE_UPWARD);
  while (next_value < kSignals) {
    work_steps(1000);
    faults += fegetround() != FE_UPWARD;
  }
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  printf("%d faults, %d left blocked\n", faults, sigismember(&blocked, SIGWINCH));
}

enum { kBriefNs = 50000 };

static struct timespec soon(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  time.tv_nsec += kBriefNs;
  return (struct timespec){time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000};
}

// Each of these outlasts a stop, so it gives how many did not.
static int sleep_in_each_way(void) {
  const struct timespec brief = {0, kBriefNs};
  int interrupted = nanosleep(&brief, NULL) != 0;
  interrupted += select(0, NULL, NULL, NULL, &(struct timeval){0, kBriefNs / 1000}) != 0;
  interrupted += pselect(0, NULL, NULL, NULL, &brief, NULL) != 0;
  interrupted += ppoll(NULL, 0, &brief, NULL) != 0;
  struct timespec deadline = soon(CLOCK_MONOTONIC);
  interrupted += clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) != 0;
  sem_t never;
  sem_init(&never, 0, 0);
  deadline = soon(CLOCK_REALTIME);
  return interrupted + (sem_timedwait(&never, &deadline) == 0 || errno != ETIMEDOUT);
}

static void* sleep_often(void* unused) {
  int interrupted = 0;
  for (int round = 0; round < 1000; ++round) {
    work_steps(20000);
    interrupted += sleep_in_each_way();
  }
  printf("%d interrupted\n", interrupted);
  return unused;
}

static void sleeps_through_stops(void) {
  const pid_t child = fork();
  if (child == 0) {
    // libc takes another way to the kernel once there are threads.
    sleep_often(NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, sleep_often, NULL);
    pthread_join(thread, NULL);
    work(kSeveralTicksMs);
    return;
  }
  while (waitpid(child, NULL, WNOHANG) == 0) {
    kill(child, SIGSTOP);
    usleep(20);
    kill(child, SIGCONT);
    usleep(100);
  }
}

static void waits_on_an_io_uring(void) {
  struct io_uring_params parameters = {0};
  const long fd = syscall(SYS_io_uring_setup, 4, &parameters);
  if (fd < 0 || (parameters.features & IORING_FEAT_EXT_ARG) == 0) {
    skip("there is no io_uring that waits with a limit");
  }
  int interrupted = 0;
  for (int round = 0; round < 8000; ++round) {
    struct __kernel_timespec limit = {0, 1000};
    struct io_uring_getevents_arg extra = {.ts = (unsigned long)&limit};
    work_steps(2000);
    interrupted +=
        syscall(SYS_io_uring_enter, fd, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &extra,
                sizeof extra) < 0 &&
        errno == EINTR;
  }
  work(kSeveralTicksMs);
  printf("%d interrupted\n", interrupted);
}

static ucontext_t task;
static ucontext_t first_scheduler;
static ucontext_t second_scheduler;
static atomic_int task_is_done;

static void start_task(void (*body)(void), ucontext_t* successor) {
  enum { kStackBytes = 1 << 20 };
  getcontext(&task);
  task.uc_stack = (stack_t){.ss_sp = map_pages(kStackBytes), .ss_size = kStackBytes};
  task.uc_link = successor;
  makecontext(&task, body, 0);
  swapcontext(&first_scheduler, &task);
}

static void preempt(int signal) {
  (void)signal;
  swapcontext(&task, &first_scheduler);
}

static void be_preempted(void) {
  raise(SIGUSR1);
  work_steps(10L * kSeveralTicksSteps);
  task_is_done = 1;
}

static void* resume_task(void* unused) {
  swapcontext(&second_scheduler, &task);
  return unused;
}

// The handler returns on another thread than it began on.
static void moves_a_user_thread(void) {
  for (int flags = 0; flags <= SA_ONSTACK; flags += SA_ONSTACK) {
    task_is_done = 0;
    handle(SIGUSR1, preempt, flags);
    start_task(be_preempted, &second_scheduler);
    pthread_t thread;
    pthread_create(&thread, NULL, resume_task, NULL);
    while (!task_is_done) {
      work_steps(1000);
    }
    pthread_join(thread, NULL);
    puts("moved");
  }
}

static void use_much_stack(int signal) {
  volatile char room[600 << 10];
  for (size_t left = sizeof room; left > 0; left -= 512) {
    room[left - 1] = (char)signal;
  }
  work(kSeveralTicksMs);
}

static void raise_a_signal(void) { raise(SIGUSR1); }

static void handles_a_signal_on_a_coroutine(void) {
  handle(SIGUSR1, use_much_stack, SA_ONSTACK);
  start_task(raise_a_signal, &first_scheduler);
  puts("handled");
}

static sigjmp_buf after_fault;

static void jump_from_fault(int signal) { siglongjmp(after_fault, signal); }

static void count_alarm(int signal) { alarms += signal == SIGALRM; }

// An alarm that comes with a fault is handled first, and so is not lost in the jump.
static void takes_alarms_between_faults(void) {
  enum { kStackBytes = 64 << 10, kAlarms = 300 };
  sigaltstack(&(stack_t){.ss_sp = map_pages(kStackBytes), .ss_size = kStackBytes}, NULL);
  handle(SIGSEGV, jump_from_fault, SA_ONSTACK);
  handle(SIGALRM, count_alarm, SA_ONSTACK);
  volatile char* const closed = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const time_t deadline = time(NULL) + 20;
  for (volatile int sent = 0; sent < kAlarms && time(NULL) < deadline; ++sent) {
    ualarm(50 + sent % 50, 0);
    while (alarms == sent && time(NULL) < deadline) {
      if (sigsetjmp(after_fault, 1) == 0) {
        *closed = 1;
      }
    }
  }
  work(kSeveralTicksMs);  // the rest is nearly all in the kernel, where the timer takes no sample
  printf("%d alarms\n", (int)alarms);
}

const struct Habit delivery_habits[] = {
    {"takes_alarms_between_faults", takes_alarms_between_faults},
    {"takes_alarms_beside_an_idle_thread", takes_alarms_beside_an_idle_thread},
    {"takes_alarms_beside_a_busy_thread", takes_alarms_beside_a_busy_thread},
    {"takes_a_storm_of_signals", takes_a_storm_of_signals},
    {"takes_queued_signals_in_order", takes_queued_signals_in_order},
    {"sleeps_through_stops", sleeps_through_stops},
    {"waits_on_an_io_uring", waits_on_an_io_uring},
    {"moves_a_user_thread", moves_a_user_thread},
    {"handles_a_signal_on_a_coroutine", handles_a_signal_on_a_coroutine},
    {NULL, NULL}};
