// Resets every signal with system call instructions of its own, as a program and as a library.

#include <stdio.h>
#include <sys/syscall.h>

static volatile unsigned table[4096];

__attribute__((constructor)) static void reset_signals(void) {
#if defined(__x86_64__)
  const unsigned long default_action[4] = {0};
  for (long signal = 1; signal <= 64; ++signal) {
    long number = SYS_rt_sigaction;
    register long set_bytes __asm__("r10") = 8;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(signal), "S"(default_action), "d"(0), "r"(set_bytes)
                     : "rcx", "r11", "memory");
  }
#endif
  for (unsigned step = 0; step < 50000000; ++step) {
    table[step * 97 % 4096] += step;
  }
  puts("survived");
}

int main(void) { return 0; }
