// Allocates in every way that the agent hooks, and prints what a sample would have to be matched
// to at each step. The first argument names the scenario.
#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#include "busy_scenarios.h"
#include "expect.h"

namespace {

constexpr std::size_t kPage = 64 << 10;  // whole pages on any machine
char** arguments;
volatile std::size_t too_much = ~std::size_t{0} / 4;

#define CHECK_PAIR(allocation, size, call, release) \
  {                                                 \
    void* const p = opaque<void>(allocation);       \
    void* const gone = opaque(p);                   \
    expect(call, p, size, call);                    \
    release;                                        \
    expect("released", gone, 0);                    \
  }

OWN_FRAME void malloc_family() {
  CHECK_PAIR(malloc(100), 100, "malloc", free(p));
  CHECK_PAIR(malloc(5 << 20), 5 << 20, "malloc", free(p));
  CHECK_PAIR(realloc(opaque<void>(nullptr), 70), 70, "realloc", free(p));
  CHECK_PAIR(memalign(256, 300), 300, "aligned_alloc", free(p));
  CHECK_PAIR(aligned_alloc(64, 128), 128, "aligned_alloc", free(p));
  CHECK_PAIR(valloc(5000), 5000, "aligned_alloc", free(p));
  void* aligned = nullptr;
  REQUIRE(posix_memalign(&aligned, 512, 40) == 0);
  CHECK_PAIR(aligned, 40, "aligned_alloc", free(p));
  REQUIRE(posix_memalign(&aligned, 3, 40) == EINVAL);
  expect("pvalloc", pvalloc(5000), 5000, "aligned_alloc");
  void* array = calloc(10, 24);
  expect("calloc", array, 240, "calloc", true, 24);
  array = reallocarray(array, 20, 24);
  expect("reallocarray", array, 480, "realloc", true, 24);
  array = realloc(array, 470);
  expect("realloc-in-place", array, 470, "realloc");
  errno = 0;
  REQUIRE(realloc(opaque(array), too_much) == nullptr && errno == ENOMEM);
  REQUIRE(reallocarray(opaque(array), too_much, too_much) == nullptr);
  expect("realloc-failed", array, 470, "realloc");
  errno = EDOM;
  void* const old = opaque(array);
  array = realloc(array, 100'000);
  free(opaque(malloc(8)));
  REQUIRE(errno == EDOM);
  expect("realloc-moved", array, 100'000, "realloc");
  if (array != old) {
    expect("realloc-left", old, 0);
  }
  expect("untouched", &arguments, 0);
}

OWN_FRAME void operators() {
  const std::align_val_t wide{128};
  const std::nothrow_t& quiet = std::nothrow;
  CHECK_PAIR(operator new(40), 40, "new", operator delete(p));
  CHECK_PAIR(operator new(41), 41, "new", operator delete(p, 41));
  CHECK_PAIR(operator new(42, quiet), 42, "new", operator delete(p, quiet));
  CHECK_PAIR(operator new(43, wide), 43, "new", operator delete(p, wide));
  CHECK_PAIR(operator new(44, wide), 44, "new", operator delete(p, 44, wide));
  CHECK_PAIR(operator new(45, wide, quiet), 45, "new", operator delete(p, wide, quiet));
  CHECK_PAIR(operator new[](50), 50, "new[]", operator delete[](p));
  CHECK_PAIR(operator new[](9 << 20), 9 << 20, "new[]", operator delete[](p, 9 << 20));
  CHECK_PAIR(operator new[](52, quiet), 52, "new[]", operator delete[](p, quiet));
  CHECK_PAIR(operator new[](53, wide), 53, "new[]", operator delete[](p, wide));
  CHECK_PAIR(operator new[](54, wide), 54, "new[]", operator delete[](p, 54, wide));
  CHECK_PAIR(operator new[](55, wide, quiet), 55, "new[]", operator delete[](p, wide, quiet));
}

void* reserve;

OWN_FRAME void failing_new() {
  reserve = malloc(77);
  std::set_new_handler([] {
    void* const gone = opaque(reserve);
    free(reserve);
    expect("released-by-handler", gone, 0);
    std::set_new_handler(nullptr);
  });
  bool thrown = false;
  try {
    opaque(operator new[](too_much));
  } catch (const std::bad_alloc&) {
    thrown = true;
  }
  REQUIRE(thrown && std::get_new_handler() == nullptr);
  CHECK_PAIR(malloc(60), 60, "malloc", free(p));
  REQUIRE(opaque(operator new(too_much, std::nothrow)) == nullptr);
  CHECK_PAIR(operator new(61), 61, "new", operator delete(p));
}

OWN_FRAME void mappings() {
  constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;
  auto* start = static_cast<char*>(mmap(nullptr, 8 * kPage, PROT_READ, kAnonymous, -1, 0));
  expect("mmap", start, 8 * kPage, "mmap");
  munmap(start + kPage, kPage);
  expect("before-hole", start, kPage, "mmap");
  expect("hole", start + kPage, 0);
  expect("after-hole", start + 2 * kPage, 6 * kPage, "mmap");
  const int file = open("/proc/self/exe", O_RDONLY);
  void* covered = mmap(start + 7 * kPage, kPage, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0);
  expect("file", covered, 0);
  REQUIRE(mremap(start + 2 * kPage, 5 * kPage, 9 * kPage, 0) == MAP_FAILED);
  expect("mremap-failed", start + 2 * kPage, 5 * kPage, "mmap");
  void* moved = mremap(start + 2 * kPage, 5 * kPage, 90 * kPage, MREMAP_MAYMOVE);
  expect("mremap", moved, 90 * kPage, "mremap");
  expect("mremap-left", start + 2 * kPage, 0);
  expect("file-moved", mremap(covered, kPage, 99 * kPage, MREMAP_MAYMOVE), 0);
}

void* early = malloc(333);

OWN_FRAME void reuse() {
  expect("early", early, 333, "malloc", false);
  CHECK_PAIR(malloc(200), 200, "malloc", free(p));
  CHECK_PAIR(operator new(196), 196, "new", operator delete(p));
  if (arguments[2] != nullptr) {
    char letter = 0;
    REQUIRE(write(STDOUT_FILENO, "\n", 1) == 1 &&
            read(open(arguments[2], O_RDONLY), &letter, 1) == 1);
  }
}

pthread_barrier_t barrier;
void* blocks[24];

// There are more of them than rings to keep.
OWN_FRAME void* work(void* slot) {
  const auto index = static_cast<std::size_t>(static_cast<void**>(slot) - blocks);
  blocks[index] = malloc(100 + index);
  for (int round = 0; round < 2000; ++round) {
    free(opaque(malloc(32)));
  }
  expect("thread", blocks[index], 100 + index, "malloc");
  pthread_barrier_wait(&barrier);
  void* const other = blocks[(index + 1) % 24];
  void* const gone = opaque(other);
  free(other);
  expect("released-by-another", gone, 0);
  pthread_barrier_wait(&barrier);
  return nullptr;
}

void threads() {
  pthread_t all[24];
  pthread_barrier_init(&barrier, nullptr, 24);
  for (int index = 0; index < 24; ++index) {
    REQUIRE(pthread_create(&all[index], nullptr, work, &blocks[index]) == 0);
  }
  for (const pthread_t thread : all) {
    pthread_join(thread, nullptr);
  }
}

void await_child() {
  int status = 0;
  REQUIRE(wait(&status) > 0 && status == 0);
}

OWN_FRAME void forks() {
  void* const kept = malloc(300);
  void* const dropped = malloc(400);
  void* const gone = opaque(dropped);
  // This runs before the agent has been told of the fork.
  pthread_atfork(nullptr, nullptr, [] { free(opaque(malloc(1))); });
  if (fork() == 0) {
    usleep(20'000);
    expect("inherited", kept, 300, "malloc");
    free(dropped);
    expect("released-in-child", gone, 0);
    expect("child", malloc(500), 500, "malloc");
    execl("/proc/self/exe", "allocations", "reuse", nullptr);
  }
  free(kept);
  await_child();
  expect("parent", dropped, 400, "malloc");
  // Behind libc's back, so that nothing tells the agent.
  if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
    expect("raw-child", malloc(600), 600, "malloc");
    _exit(0);
  }
  await_child();
  expect("parent-again", malloc(700), 700, "malloc");
}

OWN_FRAME void recurse(int depth) {
  depth == 0 ? expect("deep", malloc(10), 10, "malloc") : recurse(depth - 1);
  opaque(&depth);
}

OWN_FRAME void realigned(std::size_t bytes) {
  alignas(256) char local[256];
  opaque(local);
  opaque(alloca(bytes));
  recurse(2);
  opaque(local);
}

OWN_FRAME void large_frame() {
  char local[100'000];
  realigned(strlen(arguments[1]));
  opaque(local);
}

// Its unwind table lies: it puts the caller far above any stack.
extern "C" void* misdescribed_call(std::size_t size, void* (*function)(std::size_t));
#if defined(__x86_64__)
asm(R"(.text
misdescribed_call: .cfi_startproc
  push %rax; .cfi_def_cfa_offset 4000000
  call *%rsi; pop %rcx; ret
  .cfi_endproc)");
constexpr std::uint8_t kGeneratedCall[] = {0x50, 0xff, 0xd6, 0x59, 0xc3};
#else
asm(R"(.text
misdescribed_call: .cfi_startproc
  str x30, [sp, -16]!; .cfi_def_cfa_offset 4000000; .cfi_offset 30, -8
  blr x1; ldr x30, [sp], 16; ret
  .cfi_endproc)");
constexpr std::uint32_t kGeneratedCall[] = {0xf81f0ffe, 0xd63f0020, 0xf84107fe, 0xd65f03c0};
#endif

OWN_FRAME void on_coroutine() {
  char local[10'000];
  expect("misdescribed-coroutine", misdescribed_call(30, malloc), 30, "malloc", false);
  realigned(sizeof local);
  opaque(local);
}

void odd_stacks() {
  recurse(100);
  large_frame();
  expect("misdescribed", misdescribed_call(20, malloc), 20, "malloc", false);

  auto* memory = static_cast<char*>(
      mmap(nullptr, 80 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0));
  REQUIRE(mprotect(memory, 3 * kPage, PROT_READ | PROT_WRITE) == 0);
  ucontext_t home{};
  ucontext_t coroutine{};
  getcontext(&coroutine);
  coroutine.uc_stack = {.ss_sp = memory + kPage, .ss_flags = 0, .ss_size = 2 * kPage};
  coroutine.uc_link = &home;
  makecontext(&coroutine, on_coroutine, 0);
  swapcontext(&home, &coroutine);

  memcpy(memory, kGeneratedCall, sizeof kGeneratedCall);
  __builtin___clear_cache(memory, memory + sizeof kGeneratedCall);
  if (mprotect(memory, kPage, PROT_READ | PROT_EXEC) == 0) {
    const auto generated = reinterpret_cast<decltype(&misdescribed_call)>(memory);
    expect("generated", generated(40, malloc), 40, "malloc", false);
  }
  signal(SIGUSR1, [](int) { expect("handler", malloc(50), 50, "malloc", false); });
  raise(SIGUSR1);
}

// The two libraries differ only in the size of a frame, and take turns at one address.
OWN_FRAME void unloading() {
  for (char** path = arguments + 2; *path != nullptr; ++path) {
    void* const library = dlopen(*path, RTLD_NOW);
    REQUIRE(library != nullptr);
    reinterpret_cast<void (*)(void (*)(int))>(dlsym(library, "call_back"))(recurse);
    dlclose(library);
  }
}

extern "C" void libc_free(void* block) asm("__libc_free");

// The arguments are a library, and the flags to load it with.
OWN_FRAME void bypasses() {
  void* const library = dlopen(arguments[2], static_cast<int>(strtol(arguments[3], nullptr, 0)));
  REQUIRE(library != nullptr);
  const auto release = reinterpret_cast<void (*)(void*, size_t, int)>(dlsym(library, "release"));
  for (int way = 0; way < 5; ++way) {
    CHECK_PAIR(malloc(90), 90, "malloc", release(p, 90, way));
  }
  if (void* const found = dlsym(RTLD_DEFAULT, "dallocx")) {
    CHECK_PAIR(malloc(91), 91, "malloc", reinterpret_cast<void (*)(void*, int)>(found)(p, 0));
  } else {
    CHECK_PAIR(malloc(92), 92, "malloc", libc_free(p));
  }
}

// Fills any ring many times over.
OWN_FRAME void flood() {
  void* const first = malloc(1000);
  expect("before-flood", first, 1000, "malloc");
  for (int round = 0; round < 20'000; ++round) {
    free(opaque(malloc(64 << 10)));  // too large to be skipped
  }
  void* const gone = opaque(first);
  free(first);
  expect("after-flood", gone, 0);
}

OWN_FRAME void wrapper(const char* label) { expect(label, malloc(48), 48, "malloc"); }
OWN_FRAME void first_caller() { wrapper("first"); }
OWN_FRAME void second_caller() { wrapper("second"); }

// One site, at one depth of the stack, with two callers.
void turns() {
  for (int round = 0; round < 9; ++round) {
    round % 3 == 0 ? first_caller() : second_caller();
  }
}

// The distances between blocks, which must not depend on the agent.
void layout() {
  const auto* first = static_cast<char*>(malloc(1));
  printf("%zu", mallinfo2().uordblks);
  for (std::size_t size = 1; size < 5000; size += size / 2 + 1) {
    printf(" %td", static_cast<char*>(size % 2 == 0 ? malloc(size) : operator new(size)) - first);
  }
}

}  // namespace

int main(int /*count*/, char** values) {
  arguments = values;
  void* frame = nullptr;
  backtrace(&frame, 1);  // its first call allocates
  const struct {
    const char* name;
    void (*run)();
  } scenarios[] = {{"malloc", malloc_family},
                   {"new", operators},
                   {"failing-new", failing_new},
                   {"mmap", mappings},
                   {"reuse", reuse},
                   {"threads", threads},
                   {"fork", forks},
                   {"odd", odd_stacks},
                   {"unload", unloading},
                   {"bypass", bypasses},
                   {"flood", flood},
                   {"churn", churn},
                   {"tree", tree},
                   {"grow", grow},
                   {"mingle", mingle},
                   {"cache", cache},
                   {"turns", turns},
                   {"build", build},
                   {"alternate", alternate},
                   {"layout", layout}};
  for (const auto& [name, run] : scenarios) {
    if (strcmp(name, values[1]) == 0) {
      run();
      return 0;
    }
  }
  return 2;
}
