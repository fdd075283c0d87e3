// These handlers do what real ones do, safe or not.
// NOLINTBEGIN(bugprone-signal-handler)

#include <execinfo.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "habits.h"

enum { kPage = 65536, kStackBytes = 65536, kPaint = 0x5a };

static sigjmp_buf recovery;
static volatile char* volatile guarded;
static volatile int faults;
static volatile int wrong_faults;
static char* alternate;

static int is_within(const volatile void* address, const void* start, size_t bytes) {
  return (uintptr_t)address - (uintptr_t)start < bytes;
}

static void handle_with_info(int signal, void (*handler)(int, siginfo_t*, void*), int flags) {
  const struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
  sigaction(signal, &action, NULL);
}

static void leave_fault(int signal, siginfo_t* info, void* context) {
  ++faults;
  wrong_faults += info->si_signo != signal || info->si_addr != guarded || context == NULL;
  siglongjmp(recovery, 1);
}

// Each fault comes soon after the last, so every burst runs into one.
static void fault_repeatedly(void) {
  for (volatile int round = 0; round < 15000; ++round) {
    if (sigsetjmp(recovery, 1) == 0) {
      work_steps(20);
      wrong_faults += *guarded;
    }
  }
  printf("%d faults, %d wrong\n", faults, wrong_faults);
}

static void handles_own_faults(void) {
  handle_with_info(SIGSEGV, leave_fault, 0);
  handle_with_info(SIGBUS, leave_fault, SA_ONSTACK);
  guarded = mmap(NULL, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  fault_repeatedly();
  guarded = mmap(NULL, kPage, PROT_READ, MAP_PRIVATE, fileno(tmpfile()), 0);
  fault_repeatedly();
}

static void unprotect(int signal) {
  work(kSeveralTicksMs);
  mprotect((void*)guarded, kPage, PROT_READ | PROT_WRITE);
  faults += signal == SIGSEGV;
}

static void works_in_fault_handler(void) {
  signal(SIGSEGV, unprotect);
  guarded = mmap(NULL, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *guarded = 7;
  printf("%d faults, then read %d\n", faults, *guarded);
}

static int recurse(volatile char* above) {
  volatile char frame[512];
  frame[0] = *above;
  return faults < 0 ? 0 : recurse(frame) + frame[0];
}

static void survive_overflow(int signal) {
  stack_t now;
  sigaltstack(NULL, &now);
  work(kSeveralTicksMs / 2);
  printf("signal %d, on its stack: %d, flags %d, may change it: %d\n", signal,
         is_within(&now, alternate, kStackBytes), now.ss_flags, sigaltstack(&now, NULL) == 0);
  siglongjmp(recovery, 1);
}

static void* overflow_twice(void* unused) {
  sigaltstack(&(stack_t){alternate, 0, kStackBytes}, NULL);
  for (volatile int round = 0; round < 2; ++round) {
    if (sigsetjmp(recovery, 1) == 0) {
      recurse("");
    }
  }
  return unused;
}

// The alternate stack lies above the thread's, where a fortified longjmp is suspicious.
static void overflows_its_stack(void) {
  char above[kStackBytes];
  alternate = above;
  handle(SIGSEGV, survive_overflow, SA_ONSTACK);
  pthread_t thread;
  pthread_create(&thread, NULL, overflow_twice, NULL);
  pthread_join(thread, NULL);
}

static volatile int alarms;
static volatile int misplaced;
static volatile double disturbance = 1;

static void note_alarm(int signal) {
  const char here = 0;
  alarms += signal == SIGALRM;
  misplaced += !is_within(&here, alternate, kStackBytes);
  disturbance = disturbance * 1.5 / 1.25;
}

static void count_frames(int signal) {
  void* frames[32];
  printf("signal %d, %d frames\n", signal, backtrace(frames, 32));
}

// The sum lives in a vector register, which only the moved frame can give back.
static void takes_signals_on_its_own_stack(void) {
  alternate = map_pages(kStackBytes);
  handle(SIGUSR1, count_frames, SA_ONSTACK);
  raise(SIGUSR1);
  sigaltstack(&(stack_t){alternate, 0, kStackBytes}, NULL);
  raise(SIGUSR1);
  handle(SIGALRM, note_alarm, SA_ONSTACK | SA_RESTART);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  double sum = 0;
  for (long step = 1; step < 30000000; ++step) {
    sum += 1.0 / (double)step;
  }
  printf("sum %.12f, had alarms: %d, %d misplaced\n", sum, alarms > 0, misplaced);
}

static size_t bytes_touched(const char* memory, size_t bytes) {
  size_t touched = 0;
  for (size_t index = 0; index < bytes; ++index) {
    touched += memory[index] != kPaint;
  }
  return touched;
}

static char* painted(size_t bytes) { return memset(map_pages(bytes), kPaint, bytes); }

static void work_without_stack(void) { work_steps(kSeveralTicksSteps); }

static void* fill_stack_and_work(void* unused) {
  pthread_attr_t attributes;
  char* lowest = NULL;
  size_t bytes = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, (void**)&lowest, &bytes);
  volatile char filling[(char*)&bytes - lowest - 512];
  filling[0] = 0;
  work_steps(kSeveralTicksSteps + filling[0]);
  return unused;
}

static void has_tiny_stacks(void) {
  char* const tiny_alternate = painted(kPage);
  sigaltstack(&(stack_t){tiny_alternate + kPage / 2, 0, 5120}, NULL);

  char* const coroutine_stack = painted(kPage);
  static ucontext_t caller;
  static ucontext_t coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){coroutine_stack + kPage - 256, 0, 256};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, work_without_stack, 0);
  swapcontext(&caller, &coroutine);

  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
  printf("created: %d\n", pthread_create(&thread, &attributes, fill_stack_and_work, NULL));
  pthread_join(thread, NULL);
  printf("%zu and %zu bytes touched\n", bytes_touched(tiny_alternate, kPage),
         bytes_touched(coroutine_stack, kPage - 256));
}

static void write_to_null(void) { *guarded = 1; }
static void send_segv(void) { kill(getpid(), SIGSEGV); }
static void send_bus(void) { raise(SIGBUS); }
static void overflow(void) { recurse(""); }
static void say_handled(int signal) { printf("handled %d\n", signal); }

static void read_past_file(void) {
  faults =
      *(volatile unsigned char*)mmap(NULL, kPage, PROT_READ, MAP_PRIVATE, fileno(tmpfile()), 0);
}

static void fault_while_ignoring(void) {
  signal(SIGSEGV, SIG_IGN);
  send_segv();
  puts("ignored");
  write_to_null();
}

static void fault_after_reset(void) {
  handle(SIGSEGV, say_handled, SA_RESETHAND);
  write_to_null();
}

static void overflow_with_no_stack_to_go_to(void) {
  handle(SIGSEGV, say_handled, SA_ONSTACK | SA_RESETHAND);
  overflow();
}

static void crashes(void) {
  setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
  work(kSeveralTicksMs);
  in_child("null", write_to_null);
  in_child("sent", send_segv);
  in_child("sent bus", send_bus);
  in_child("past file", read_past_file);
  in_child("overflow", overflow);
  in_child("ignoring", fault_while_ignoring);
  in_child("reset", fault_after_reset);
  in_child("no stack", overflow_with_no_stack_to_go_to);
  write_to_null();
}

static const char* volatile receivers_frame;
static atomic_int received;

static void note_receipt(int signal, siginfo_t* info, void* context) {
  misplaced += !is_within(context, receivers_frame - kStackBytes, kStackBytes) ||
               info->si_signo != signal || info->si_code != SI_TKILL;
  ++received;
}

static void* send_faults(void* receiver) {
  for (int sent = 0; sent < 400; ++sent) {
    pthread_kill(*(pthread_t*)receiver, SIGSEGV);
    while (received == sent) {
      usleep(20);
    }
  }
  return NULL;
}

static void is_sent_faults(void) {
  pthread_t receiver = pthread_self();
  pthread_t sender;
  receivers_frame = __builtin_frame_address(0);
  handle_with_info(SIGSEGV, note_receipt, 0);
  pthread_create(&sender, NULL, send_faults, &receiver);
  while (received < 400) {
    work_steps(100000);
  }
  work(kSeveralTicksMs);
  printf("%d received, %d misplaced\n", received, misplaced);
}

const struct Habit fault_habits[] = {
    {"handles_own_faults", handles_own_faults},
    {"works_in_fault_handler", works_in_fault_handler},
    {"overflows_its_stack", overflows_its_stack},
    {"takes_signals_on_its_own_stack", takes_signals_on_its_own_stack},
    {"has_tiny_stacks", has_tiny_stacks},
    {"crashes", crashes},
    {"is_sent_faults", is_sent_faults},
    {NULL, NULL}};

// NOLINTEND(bugprone-signal-handler)
