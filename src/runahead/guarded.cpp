#include "memprof/runahead/guarded.h"

#include "memprof/runahead/runahead.h"

// None of these moves the stack pointer, so one failing return serves them all.
asm(R"(
  .pushsection .text
  .macro memprof_entry name
    .balign 16
    .globl \name
    .hidden \name
    .type \name, @function
    \name:
  .endm
  .macro memprof_timed instruction:vararg
    lfence
    rdtsc
    lfence
    mov %eax, %esi
    \instruction
    lfence
    rdtsc
    sub %esi, %eax
    mov $1, %edx
    ret
  .endm
  .macro memprof_averaged instruction:vararg
    xor %esi, %esi
    lfence
    .rept 8
      rdtsc
      sub %eax, %esi
    .endr
    lfence
    \instruction
    lfence
    .rept 8
      rdtsc
      add %eax, %esi
    .endr
    shr $3, %esi
    mov %esi, %eax
    mov $1, %edx
    ret
  .endm
  # It jumps into two runs of three-byte instructions, each so far from its end as there is work.
  .macro memprof_scanned value
    mov %ecx, %eax
    lea 1f(%rip), %r9
    imul $3, %rax
    sub %rax, %r9
    shr $32, %rcx
    lea 2f(%rip), %r10
    imul $3, %rcx
    sub %rcx, %r10
    mov %rdx, %r11
    lfence
    rdtsc
    lfence
    mov %eax, %r8d
    jmp 3f
    .balign 64
    .rept 64
      imul %eax, %edx
    .endr
  1:
    notrack jmp *%r10
    .balign 64
    .rept 512
      lea (%rax, %rax), %ecx
    .endr
  2:
    dec %r11
    jz 4f
  3:
    movzbl (%rdi), \value
    add %rsi, %rdi
    notrack jmp *%r9
  4:
    lfence
    rdtsc
    sub %r8d, %eax
    mov $1, %edx
    ret
  .endm

  memprof_entry memprof_read_word
  .cfi_startproc
    mov (%rdi), %rax
    mov $1, %edx
    ret
  memprof_entry memprof_copy_16
    movups (%rdi), %xmm0
    movups %xmm0, (%rsi)
    mov $1, %edx
    ret
  memprof_entry memprof_copy_bytes
    mov %rdx, %rcx
    rep movsb
    mov $1, %edx
    ret
  memprof_entry memprof_read_clock
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
    mov $1, %edx
    ret
  .balign 64
  memprof_entry memprof_time_load
    memprof_timed movzbl (%rdi), %ecx
  memprof_entry memprof_time_prefetch
    memprof_timed prefetcht0 (%rdi)
  .balign 64
  memprof_entry memprof_average_load
    memprof_averaged movzbl (%rdi), %ecx
  .balign 64
  memprof_entry memprof_average_prefetch
    memprof_averaged prefetcht0 (%rdi)
  memprof_entry memprof_time_scan
    memprof_scanned %eax
  memprof_entry memprof_time_unused_scan
    memprof_scanned %ecx
  memprof_entry memprof_guarded_failure
    xor %eax, %eax
    xor %edx, %edx
    ret
  .cfi_endproc
  .popsection
)");

namespace memprof::runahead {

static_assert(ScanWork::kMostChained == 64 && ScanWork::kMostOthers == 512, "as above");

extern "C" [[gnu::visibility("hidden")]] Guarded memprof_guarded_failure();

bool resume_after_fault(ucontext_t& faulted) {
  greg_t& ip = faulted.uc_mcontext.gregs[REG_RIP];
  const auto failure = reinterpret_cast<greg_t>(&memprof_guarded_failure);
  if (ip < reinterpret_cast<greg_t>(&memprof_read_word) || ip >= failure) {
    return false;
  }
  ip = failure;
  return true;
}

}  // namespace memprof::runahead
