// `generates WAY DEED` makes executable memory in that way, and writes a system call into it.
// Through that it resets every signal, or installs a filter that allows only write and exit. Then
// it works. With IS_COMPILER it passes for one that the agent knows.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kBytes = 4096, kData = PROT_READ | PROT_WRITE, kCode = kData | PROT_EXEC };
enum { kPrivate = MAP_PRIVATE | MAP_ANONYMOUS };

static volatile unsigned table[4096];

#if defined(IS_COMPILER)
void luaJIT_setmode(void) {}
#endif

static unsigned char* make_executable(const char* way) {
  void* (*volatile const foreign_call)(void*, size_t, int, int, int, off_t) = mmap;
  void* const data = mmap(NULL, kBytes, kData, kPrivate, -1, 0);
  if (strcmp(way, "mmap") == 0) {
    return mmap(NULL, kBytes, kCode, kPrivate, -1, 0);
  }
  if (strcmp(way, "pointer") == 0) {
    return foreign_call(NULL, kBytes, kCode, kPrivate, -1, 0);
  }
  if (strcmp(way, "personality") == 0) {
    return personality(READ_IMPLIES_EXEC) < 0 ? MAP_FAILED
                                              : mmap(NULL, kBytes, kData, kPrivate, -1, 0);
  }
  if (strcmp(way, "shmat") == 0) {
    const int segment = shmget(IPC_PRIVATE, kBytes, 0700);
    void* const shared = shmat(segment, NULL, SHM_EXEC);
    shmctl(segment, IPC_RMID, NULL);
    return shared;
  }
  const long result = strcmp(way, "mprotect") == 0  ? mprotect(data, kBytes, kCode)
                      : strcmp(way, "syscall") == 0 ? syscall(SYS_mprotect, data, kBytes, kCode)
                                                    : pkey_mprotect(data, kBytes, kCode, -1);
  return result == 0 ? data : MAP_FAILED;
}

// The call's number is the fifth argument.
typedef long SystemCall(long, const void*, const void*, long, long);

static void do_deed(const char* deed, SystemCall* call) {
  static const unsigned long default_action[4];
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  const struct sock_fprog program = {sizeof filter / sizeof filter[0], filter};
  for (long signal = 1; strcmp(deed, "reset") == 0 && signal <= 64; ++signal) {
    call(signal, default_action, NULL, 8, SYS_rt_sigaction);
  }
  if (strcmp(deed, "filter") == 0 &&
      (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
       call(SECCOMP_SET_MODE_FILTER, NULL, &program, 0, SYS_seccomp))) {
    _exit(77);
  }
}

static void work(unsigned steps) {
  for (unsigned step = 0; step < steps; ++step) {
    table[step * 97 % 4096] += step;
  }
}

// A forked child works for 0.3 s, and so does its parent once it has made the memory.
static void work_beside_child(const char* way) {
  if (fork() != 0) {
    make_executable(way);
  }
  while (clock() < CLOCKS_PER_SEC * 3 / 10) {
    work(1000000);
  }
  wait(NULL);
}

int main(int count, char** arguments) {
  // mov %r8,%rax; mov %rcx,%r10; syscall; ret
  static const unsigned char system_call[] = {0x4c, 0x89, 0xc0, 0x49, 0x89, 0xca, 0x0f, 0x05, 0xc3};
  if (count == 3 && strcmp(arguments[2], "fork") == 0) {
    work_beside_child(arguments[1]);
    return 0;
  }
  unsigned char* const code = count == 3 ? make_executable(arguments[1]) : MAP_FAILED;
  if (code == MAP_FAILED) {
    return 77;
  }
  memcpy(code, system_call, sizeof system_call);
  do_deed(arguments[2], (SystemCall*)code);
  work(50000000);
  for (int mapping = 0; strcmp(arguments[2], "maps") == 0 && mapping < 4000; ++mapping) {
    munmap(mmap(NULL, kBytes, kData, kPrivate, -1, 0), kBytes);
  }
  return write(STDOUT_FILENO, "survived\n", 9) == 9 ? 0 : 1;
}
