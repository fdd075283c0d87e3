#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "habits.h"

// Each spends its time in mappings that last for less than a tick. Its arguments are how many other
// mappings to make first, and then "threaded", or the system call to refuse: "ioctl" or "openat".

enum { kBytes = 4096, kSteps = 200 * 1000, kStride = 1 << 16 };
static char* const fresh_start = (char*)0x200000000000;  // NOLINT(performance-no-int-to-ptr)

static void refuse(unsigned number) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    skip("seccomp is not available");
  }
}

static void* idle(void* nothing) {
  pause();
  return nothing;
}

static void prepare(void) {
  // Neighbours that differ in protection are not merged.
  for (long count = strtol(arguments[0], NULL, 10); count > 0; --count) {
    const int protection = count % 2 == 0 ? PROT_READ : PROT_NONE;
    if (mmap(NULL, kBytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) {
      skip("vm.max_map_count is too low");
    }
  }
  pthread_t thread;
  if (arguments[1] != NULL && strcmp(arguments[1], "threaded") == 0) {
    pthread_create(&thread, NULL, idle, NULL);
  } else if (arguments[1] != NULL) {
    refuse(strcmp(arguments[1], "ioctl") == 0 ? SYS_ioctl : SYS_openat);
  }
}

static void repeat(void (*round)(long number)) {
  prepare();
  const clock_t end = clock() + CLOCKS_PER_SEC / 2;
  for (long number = 0; clock() < end; ++number) {
    round(number);
  }
}

static char* map_at(char* address, int protection, int fd) {
  const int flags = MAP_PRIVATE | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0);
  if (mmap(address, kBytes, protection, flags, fd, 0) != address) {
    skip("the address space is too small");
  }
  return address;
}

// The offset tells a test which mapping was read.
static void read_at(const volatile char* address) {
  for (long step = 0; step < kSteps; ++step) {
    (void)*address;
  }
}

static void read_fresh_memory(long number) {
  char* const memory = map_at(fresh_start + number * kStride, PROT_READ, -1);
  read_at(memory);
  munmap(memory, kBytes);
}

static void reads_fresh_mappings(void) { repeat(read_fresh_memory); }

static int own_file;

static void read_file_or_memory(long number) {
  read_at(map_at(fresh_start, PROT_READ, number % 2 == 0 ? own_file : -1) + number % 2);
}

static void alternates_mappings(void) {
  own_file = open(own_path, O_RDONLY);
  repeat(read_file_or_memory);
}

static void run_fresh_code(long number) {
  // again: mov (%rsi), %rax; dec %rdi; jnz again; ret
  static const unsigned char loop_code[] = {0x48, 0x8b, 0x06, 0x48, 0xff, 0xcf, 0x75, 0xf8, 0xc3};
  char* const code = map_at(fresh_start + number * kStride, PROT_READ | PROT_WRITE, -1);
  memcpy(code, loop_code, sizeof loop_code);
  if (mprotect(code, kBytes, PROT_READ | PROT_EXEC) != 0) {
    skip("memory cannot be made executable");
  }
  ((void (*)(long, const void*))code)(10L * kSteps, loop_code);
  munmap(code, kBytes);
}

static void runs_fresh_code(void) { repeat(run_fresh_code); }

const struct Habit mapping_habits[] = {{"reads_fresh_mappings", reads_fresh_mappings},
                                       {"alternates_mappings", alternates_mappings},
                                       {"runs_fresh_code", runs_fresh_code},
                                       {NULL, NULL}};
