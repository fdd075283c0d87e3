#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "habits.h"

static atomic_int handled;

static void count(int signal) { handled += signal != 0; }

static unsigned long first_word(const sigset_t* set) {
  unsigned long word;
  memcpy(&word, set, sizeof word);
  return word;
}

static const char* name_of(sighandler_t handler) {
  return handler == SIG_DFL   ? "default"
         : handler == SIG_IGN ? "ignored"
         : handler == count   ? "own"
                              : "?";
}

static void print_signal_state(void) {
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    struct sigaction action = {0};
    if (sigaction(signal, NULL, &action) != 0 || action.sa_handler != SIG_DFL || action.sa_flags) {
      printf("%d: %s, flags %#x, mask %#lx\n", signal, name_of(action.sa_handler), action.sa_flags,
             first_word(&action.sa_mask));
    }
  }
  sigset_t blocked;
  sigset_t pending;
  stack_t stack;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  sigpending(&pending);
  sigaltstack(NULL, &stack);
  printf("blocked %#lx, pending %#lx, stack of %zu with flags %d\n", first_word(&blocked),
         first_word(&pending), stack.ss_size, stack.ss_flags);
}

static void shows_signal_state(void) {
  work(kSeveralTicksMs);
  print_signal_state();
}

static void reads_back_actions(void) {
  static char memory[65536];
  const stack_t stacks[] = {
      {memory, 0, 100}, {memory, 99, sizeof memory}, {memory, 0, sizeof memory}};
  shows_signal_state();
  for (int index = 0; index < 3; ++index) {
    printf("sigaltstack: %d\n", sigaltstack(&stacks[index], NULL) == 0 ? 0 : errno);
  }
  handle(SIGSEGV, count, SA_RESETHAND | SA_NODEFER);
  handle(SIGUSR1, count, SA_ONSTACK | SA_RESETHAND);
  handle(SIGUSR2, count, SA_ONSTACK | SA_RESTART);
  printf("was %s\n", name_of(signal(SIGBUS, count)));
  shows_signal_state();
  raise(SIGSEGV);
  raise(SIGUSR1);
  raise(SIGBUS);
  printf("was %s\n", name_of(signal(SIGUSR2, SIG_IGN)));
  printf("was %s, %d handled\n", name_of(sysv_signal(SIGBUS, SIG_DFL)), handled);
  shows_signal_state();
}

static void passes_signal_state_on(void) {
  sigset_t some;
  sigemptyset(&some);
  sigaddset(&some, SIGURG);
  sigaddset(&some, SIGBUS);
  sigprocmask(SIG_BLOCK, &some, NULL);
  raise(SIGBUS);
  work(kSeveralTicksMs);
  signal(SIGSEGV, SIG_IGN);
  signal(SIGPROF, SIG_IGN);
  handle(SIGUSR1, count, SA_ONSTACK);
  work(kSeveralTicksMs);
  execl(own_path, own_path, "shows_signal_state", NULL);
}

static void blocks_all_signals(void) {
  sigset_t all;
  sigset_t none;
  memset(&all, 0xff, sizeof all);
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &all, NULL);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, 8);
  const int fd = signalfd(-1, &all, SFD_NONBLOCK);
  const int events = epoll_create1(0);
  const struct timespec brief = {0, 1000};
  int surprises = 0;
  for (int round = 0; round < 20; ++round) {
    struct signalfd_siginfo info;
    struct epoll_event event;
    sigset_t pending;
    int signal = 0;
    work(4);
    sigpending(&pending);
    surprises += first_word(&pending) != 0;
    surprises += read(fd, &info, sizeof info) >= 0;
    surprises += sigtimedwait(&all, NULL, &brief) >= 0 || errno != EAGAIN;
    surprises += pselect(0, NULL, NULL, NULL, &brief, &none) != 0;
    surprises += ppoll(NULL, 0, &brief, &none) != 0;
    surprises += epoll_pwait(events, &event, 1, 1, &none) != 0;
    raise(SIGURG);
    surprises += sigwait(&all, &signal) != 0 || signal != SIGURG;
  }
  printf("%d surprises\n", surprises);
}

static void resets_every_handler(void) {
  const unsigned long default_action[4] = {0};
  for (int number = 1; number <= 64; ++number) {
    signal(number, SIG_DFL);
    syscall(SYS_rt_sigaction, number, default_action, NULL, 8);
  }
  work(kSeveralTicksMs);
  for (int number = 1; number <= 64; ++number) {
    signal(number, SIG_IGN);
  }
  shows_signal_state();
}

// SIGURG is ignored by default, and so must interrupt nothing either.
static void sleeps_often(void) {
  const pid_t parent = getpid();
  const pid_t sender = fork();
  while (sender == 0 && kill(parent, SIGURG) == 0) {
    usleep(500);
  }
  int interrupted = 0;
  for (int round = 0; round < 150; ++round) {
    work_steps(200000);
    interrupted += nanosleep(&(struct timespec){0, 20000}, NULL) != 0;
    interrupted += select(0, NULL, NULL, NULL, &(struct timeval){0, 20}) != 0;
  }
  kill(sender, SIGKILL);
  work(kSeveralTicksMs);
  printf("%d interrupted\n", interrupted);
}

static void has_cpu_timers(void) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
  handle(SIGPROF, count, 0);
  handle(SIGVTALRM, count, 0);
  handle(SIGRTMIN, count, 0);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 8000}}, NULL);
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {0, 8000}}, NULL);
  timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 8000000}}, NULL);
  while (handled < 3) {
    work(kSeveralTicksMs);
  }
  work(kSeveralTicksMs);
  printf("%d handled\n", handled);
}

// With this many descriptors nearly every tick falls inside the call, and meets its signal.
static void waits_for_pending_signals(void) {
  static struct pollfd files[500];
  int ends[2];
  sigset_t blocked;
  sigset_t none;
  if (pipe(ends) != 0) {
    return;
  }
  for (int index = 0; index < 500; ++index) {
    files[index] = (struct pollfd){ends[0], POLLIN, 0};
  }
  sigemptyset(&none);
  sigfillset(&blocked);
  sigprocmask(SIG_BLOCK, &blocked, NULL);
  handle(SIGUSR1, count, 0);
  int empty_handed = 0;
  for (int round = 0; round < 1000; ++round) {
    const int before = handled;
    kill(getpid(), SIGUSR1);
    empty_handed += ppoll(files, 500, NULL, &none) != -1 || handled != before + 1;
  }
  work(kSeveralTicksMs);
  printf("%d returns without the handler\n", empty_handed);
}

static atomic_int is_opening;

static int is_asleep(pid_t thread) {
  char text[256] = "";
  snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
  const int fd = open(text, O_RDONLY);
  const int has_text = read(fd, text, sizeof text - 1) > 0;
  close(fd);
  return has_text && strrchr(text, ')')[2] == 'S';
}

static void* interrupt_sleeps(void* unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  for (int sent = 0;; usleep(300)) {
    if (handled == sent && is_opening && is_asleep(getpid())) {
      ++sent;
      kill(getpid(), SIGUSR1);
    }
  }
  return unused;
}

// The long path keeps the thread in the kernel before it sleeps, so that ticks fall there.
static void relies_on_eintr(void) {
  static char path[4000];
  for (size_t length = 0; length + 10 < sizeof path; length += 2) {
    strcpy(path + length, "./fifo");
  }
  unlink("fifo");
  mkfifo("fifo", 0600);
  handle(SIGUSR1, count, 0);
  pthread_t thread;
  pthread_create(&thread, NULL, interrupt_sleeps, NULL);
  int interrupted = 0;
  for (int round = 0; round < 200; ++round) {
    is_opening = 1;
    interrupted += open(path, O_RDONLY) == -1 && errno == EINTR;
    is_opening = 0;
  }
  printf("%d signals, %d interruptions\n", handled, interrupted);
  work(kSeveralTicksMs);
}

const struct Habit signal_habits[] = {{"shows_signal_state", shows_signal_state},
                                      {"reads_back_actions", reads_back_actions},
                                      {"passes_signal_state_on", passes_signal_state_on},
                                      {"blocks_all_signals", blocks_all_signals},
                                      {"resets_every_handler", resets_every_handler},
                                      {"sleeps_often", sleeps_often},
                                      {"has_cpu_timers", has_cpu_timers},
                                      {"waits_for_pending_signals", waits_for_pending_signals},
                                      {"relies_on_eintr", relies_on_eintr},
                                      {NULL, NULL}};
