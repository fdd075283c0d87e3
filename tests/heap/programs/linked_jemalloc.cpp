// Has jemalloc linked in, and allocates and releases through each of its interfaces. With an
// argument, it does little but allocate.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <initializer_list>
#include <thread>

#include "expect.h"

extern "C" {
void* mallocx(std::size_t size, int flags);
void* rallocx(void* block, std::size_t size, int flags);
void sdallocx(void* block, std::size_t size, int flags);
}

namespace {

void check_and_free(const char* label, void* block, std::size_t size, const char* call,
                    std::size_t element_size = 0) {
  expect(label, block, size, call, false, element_size);
  void* const address = opaque(block);
  free(block);
  expect("freed", address, 0);
}

void allocate_in_each_way() {
  for (const std::size_t size : {std::size_t{128}, std::size_t{1} << 20}) {
    check_and_free("malloc", malloc(size), size, "malloc");
    check_and_free("calloc", calloc(size / 16, 16), size, "calloc", 16);
    check_and_free("aligned_alloc", aligned_alloc(64, size), size, "aligned_alloc");
    void* aligned = nullptr;
    REQUIRE(posix_memalign(&aligned, 32, size) == 0);
    check_and_free("posix_memalign", aligned, size, "aligned_alloc");
    check_and_free("in-place", realloc(opaque(malloc(size - 8)), size), size, "realloc");
    check_and_free("rallocx", rallocx(mallocx(8, 0), size, 0), size, "realloc");

    void* const small = malloc(24);
    void* const left = opaque(small);
    void* const moved = realloc(small, size);
    expect("left-behind", left, 0);
    check_and_free("moved", moved, size, "realloc");

    void* const own = mallocx(size, 0);
    expect("mallocx", own, size, "malloc");
    sdallocx(own, size, 0);
    expect("sdallocx", own, 0);

    char* const array = new char[size];
    void* const address = opaque(array);
    expect("new", array, size, "malloc");
    delete[] array;
    expect("deleted", address, 0);
  }
}

}  // namespace

int main(int count, char** /*values*/) {
  if (count > 1) {
    void* const lasting = malloc(64);
    expect("before-churn", lasting, 64, "malloc");
    for (int turn = 0; turn < 20'000'000; ++turn) {
      free(opaque(malloc(32)));
    }
    expect("after-churn", lasting, 0);
    return 0;
  }
  allocate_in_each_way();
  std::thread(allocate_in_each_way).join();
  if (fork() == 0) {
    allocate_in_each_way();
    _exit(0);
  }
  int status = 0;
  return wait(&status) > 0 ? status : 1;
}
