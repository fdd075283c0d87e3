// A C++ library for a C program to load. With OWN_NEW it replaces operator new.
#include <cstdio>
#include <cstdlib>
#include <new>

#if defined(OWN_NEW)
void* operator new(std::size_t size) {
  std::puts("own new");
  void* const block = std::malloc(size);
  return block != nullptr ? block : throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }
#endif

extern "C" void run_plugin(std::size_t too_much) {
  operator delete(operator new(100));
  std::set_new_handler([] {
    std::puts("handler");
    std::set_new_handler(nullptr);
  });
  try {
    operator delete(operator new(too_much));
  } catch (const std::bad_alloc&) {
    std::puts("caught");
  }
}
