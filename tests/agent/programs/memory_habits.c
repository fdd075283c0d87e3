#include <dlfcn.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "habits.h"

enum { kBytes = 4096 };

// Prints where it read, as the programs with known answers do.
static void read_often(const char* name, const volatile char* memory) {
  printf("%s %p %d\n", name, (const void*)memory, kBytes);
  for (long step = 0; step < 2L * kSeveralTicksSteps; ++step) {
    (void)memory[step * step % kBytes];
  }
}

static void reads_shared_memory(void) {
  read_often("shared", mmap(NULL, kBytes, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

// The ring of asynchronous I/O stands for a device: the kernel maps it, with no call of mmap.
static void reads_a_kernel_ring(void) {
  aio_context_t ring = 0;
  if (syscall(SYS_io_setup, 1, &ring) != 0) {
    skip("asynchronous I/O is not available");
  }
  read_often("ring", (char*)ring);  // NOLINT(performance-no-int-to-ptr)
}

static void serves_its_own_page_faults(void) {
  char* const memory = map_pages(kBytes);
  *memory = 1;
  work(kSeveralTicksMs);
  const int fd = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
  struct uffdio_register range = {.range = {(unsigned long)memory, kBytes},
                                  .mode = UFFDIO_REGISTER_MODE_MISSING};
  if (fd < 0 || ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0 ||
      ioctl(fd, UFFDIO_REGISTER, &range) != 0) {
    skip("userfaultfd is not available");
  }
  read_often("served", memory);
}

// Each library is likely to get the address of the one before it. A thread's name says which runs.
static void loads_libraries_in_turn(void) {
  printf("%s\n", dlerror() == NULL ? "no error" : "an error");
  printf("Zydis is %s\n", dlsym(RTLD_DEFAULT, "ZydisGetVersion") == NULL ? "absent" : "present");
  for (int round = 0; round < 4; ++round) {
    void* const library = dlopen(arguments[round % 2], RTLD_NOW);
    ((void (*)(long))dlsym(library, "run_plugin"))(kSeveralTicksSteps / 2);
    dlclose(library);
  }
}

static volatile unsigned cells[64];

__attribute__((noinline)) unsigned left_leaf(unsigned value) {
  volatile unsigned* volatile place = &cells[value % 64];
  return *place + 1;
}

__attribute__((noinline)) unsigned right_leaf(unsigned value) {
  volatile unsigned* volatile place = &cells[value % 61];
  return *place + 2;
}

__attribute__((noinline)) unsigned left_branch(unsigned value) { return left_leaf(value) + 3; }
__attribute__((noinline)) unsigned right_branch(unsigned value) { return right_leaf(value) + 4; }

static void alternates_calls(void) {
  unsigned value = 0;
  for (long step = 0; step < kSeveralTicksSteps / 2; ++step) {
    value += right_branch(left_branch(value));
  }
  printf("%u\n", value);
}

const struct Habit memory_habits[] = {{"reads_shared_memory", reads_shared_memory},
                                      {"reads_a_kernel_ring", reads_a_kernel_ring},
                                      {"serves_its_own_page_faults", serves_its_own_page_faults},
                                      {"loads_libraries_in_turn", loads_libraries_in_turn},
                                      {"alternates_calls", alternates_calls},
                                      {NULL, NULL}};
