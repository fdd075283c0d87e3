// A library that releases blocks in the ways that a preloaded free does not see.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

void libc_free(void* block) __asm__("__libc_free");
void sdallocx(void* block, size_t size, int flags) __attribute__((weak));
void tc_free(void* block) __attribute__((weak));

static void (*volatile kept_free)(void*) = free;

void release(void* block, size_t size, int way) {
  if (way == 0) {
    free(block);
  } else if (way == 1) {
    kept_free(block);
  } else if (way == 2) {
    ((void (*)(void*))dlsym(RTLD_DEFAULT, "free"))(block);
  } else if (way == 3 && sdallocx == NULL && tc_free == NULL) {
    ((void (*)(void*))dlsym(RTLD_NEXT, "free"))(block);
  } else if (sdallocx != NULL) {
    sdallocx(block, size, 0);
  } else if (tc_free != NULL) {
    tc_free(block);
  } else {
    libc_free(block);
  }
}
