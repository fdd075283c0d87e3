// A statically linked x86-64 program that exits with 3. It needs no static C library to build.

#include <sys/syscall.h>

// NOLINTNEXTLINE(readability-identifier-naming)
void _start(void) { __asm__ volatile("syscall" : : "a"(SYS_exit), "D"(3)); }
