// Every way to start a process is tried here.
// NOLINTBEGIN(bugprone-command-processor,bugprone-unsafe-functions)

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "habits.h"

static void work_under_name(const char* name) {
  prctl(PR_SET_NAME, name);
  work_through_ticks();
}

// The shell sets `_` to the first program, which may be memprof.
static void shows_environment(void) {
  char** variable = environ;
  for (; *variable != NULL; ++variable) {
    if (strncmp(*variable, "_=", 2) != 0) {
      puts(*variable);
    }
  }
  int has_page_size = 0;
  for (const Elf64_auxv_t* entry = (void*)(variable + 1); entry->a_type != AT_NULL; ++entry) {
    has_page_size |= entry->a_type == AT_PAGESZ;
  }
  printf("auxiliary vector follows: %d\n", has_page_size);
}

static void is_child(void) {
  printf("%s sees %s\n", arguments[0], getenv("GIVEN") != NULL ? getenv("GIVEN") : "nothing");
  work_under_name(arguments[0]);
  exit(3);
}

static void wait_for(const char* label, pid_t child) {
  int status = -1;
  waitpid(child, &status, __WALL);
  print_status(label, status);
}

static void exec_by(char* way) {
  char* const words[] = {own_path, "is_child", way, NULL};
  char* const environment[] = {"GIVEN=this", NULL};
  const char* const name = strrchr(own_path, '/') + 1;
  if (strcmp(way, "execl") == 0) {
    execl(own_path, own_path, "is_child", way, NULL);
  } else if (strcmp(way, "execle") == 0) {
    execle(own_path, own_path, "is_child", way, NULL, environment);
  } else if (strcmp(way, "execlp") == 0) {
    execlp(name, name, "is_child", way, NULL);
  } else if (strcmp(way, "execvpe") == 0) {
    execvpe(name, words, environment);
  } else if (strcmp(way, "fexecve") == 0) {
    fexecve(open(own_path, O_PATH | O_CLOEXEC), words, environment);
  } else {
    syscall(SYS_execve, own_path, words, NULL);
  }
}

static void execs_in_every_way(void) {
  char* const ways[] = {"execl", "execle", "execlp", "execvpe", "fexecve", "syscall"};
  char path[4200];
  snprintf(path, sizeof path, "/nonesuch::%.*s", (int)(strrchr(own_path, '/') - own_path),
           own_path);
  setenv("PATH", path, 1);
  for (volatile size_t index = 0; index < sizeof ways / sizeof *ways; ++index) {
    const pid_t child = vfork();
    if (child == 0) {
      signal(SIGSEGV, SIG_IGN);
      exec_by(ways[index]);
      _exit(1);
    }
    wait_for(ways[index], child);
  }
  execl("/nonesuch", "nonesuch", NULL);
  printf("%s; own action is default: %d\n", strerror(errno), signal(SIGSEGV, SIG_DFL) == SIG_DFL);
}

static void spawns_in_every_way(void) {
  pid_t child = 0;
  char line[4200];
  posix_spawn(&child, own_path, NULL, NULL, (char*[]){own_path, "is_child", "spawn", NULL}, NULL);
  wait_for("spawn", child);
  printf("missing: %d\n", posix_spawnp(NULL, "nonesuch", NULL, NULL, (char*[]){"x", NULL}, NULL));

  snprintf(line, sizeof line, "echo \"$0\" $# 'it'\\''s'; '%s' is_child system", own_path);
  print_status("system", system(line));
  print_status("not found", system("nonesuch"));
  print_status("has a shell", system(NULL));
  snprintf(line, sizeof line, "GIVEN=that '%s' is_child popen", own_path);
  FILE* const stream = popen(line, "r");
  printf("read: %s", fgets(line, sizeof line, stream));
  print_status("popen", pclose(stream));
}

static void* wait_in_system(void* unused) {
  print_status("not cancelled", system("exec sleep 100"));
  return unused;
}

static void say_interrupted(int signal) { dprintf(STDOUT_FILENO, "signal %d\n", signal); }

static void uses_the_shell(void) {
  work(kSeveralTicksMs);
  handle(SIGINT, say_interrupted, 0);
  print_status("an option", system("-x </dev/null 2>/dev/null"));
  print_status("interrupted", system("kill -INT $PPID $$"));
  raise(SIGINT);

  // The first would never see the end of its input if the second had it open too.
  FILE* const first = popen("cat; exit 3", "w");
  FILE* const second = popen("cat", "we");
  printf("closed on exec: %d %d\n", fcntl(fileno(first), F_GETFD), fcntl(fileno(second), F_GETFD));
  fputs("through a pipe\n", first);
  print_status("first", pclose(first));
  print_status("second", pclose(second));
  printf("bad mode: %d\n", popen("true", "rw") == NULL && errno == EINVAL);

  pthread_t thread;
  void* result = NULL;
  pthread_create(&thread, NULL, wait_in_system, NULL);
  pthread_cancel(thread);
  pthread_join(thread, &result);
  printf("cancelled: %d, no child left: %d\n", result == PTHREAD_CANCELED, wait(NULL) < 0);
  raise(SIGINT);
}

static void loads_a_library(void) { exit(dlopen(arguments[0], RTLD_NOW) == NULL); }

static void binds_a_library_deeply(void) {
  exit(dlopen(arguments[0], RTLD_NOW | RTLD_DEEPBIND) == NULL);
}

static void loads_into_a_namespace(void) {
  exit(dlmopen(LM_ID_NEWLM, arguments[0], RTLD_NOW) == NULL);
}

static void calls_what_is_wrapped(void) {
  if (system("echo real") < 0) {
    exit(1);
  }
  setrlimit(RLIMIT_CORE, &(struct rlimit){7, 7});
  execl("/bin/false", "1", "2", "3", "4", "5", "6", "7", "8", "9", NULL);
}

static void looks_for_functions(void) {
  extern int spawn_if_any(void) __asm__("pidfd_spawn") __attribute__((weak));
  printf("%d %d\n", spawn_if_any != NULL, dlsym(RTLD_DEFAULT, "pidfd_spawnp") != NULL);
  void* const libc = dlopen("libc.so.6", RTLD_NOW);
  void* const libraries[] = {libc, RTLD_DEFAULT, RTLD_NEXT};
  for (size_t index = 0; index < 3; ++index) {
    printf("%d\n", dlvsym(libraries[index], "reallocarray", "GLIBC_2.26") ==
                       dlsym(RTLD_DEFAULT, "reallocarray"));
  }
  work(kSeveralTicksMs);
}

// While the selector is set, every system call raises SIGSYS.
static void traps_its_system_calls(void) {
  enum { kSetDispatch = 59, kOn = 1 };
  static volatile char selector;
  work(kSeveralTicksMs);
  if (prctl(kSetDispatch, kOn, 0, 0, &selector) != 0) {
    skip("this kernel cannot trap system calls");
  }
  selector = 1;
  work_steps(kSeveralTicksSteps);
  selector = 0;
}

static int work_and_exit(void* name) {
  free(strdup(name));
  work_under_name(name);
  _exit(4);
}

static void forks_in_every_way(void) {
  static char stack[1 << 17] __attribute__((aligned(16)));
  pid_t child = fork();
  wait_for("fork", child == 0 ? work_and_exit("fork") : child);
  child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  wait_for("raw", child == 0 ? work_and_exit("raw") : child);
  wait_for("clone", clone(work_and_exit, stack + sizeof stack, SIGCHLD, "clone"));
  wait_for("shared", clone(work_and_exit, stack + sizeof stack, CLONE_VM | CLONE_VFORK, "shared"));

  int ends[2];
  if (pipe(ends) == 0 && fork() == 0) {
    dup2(ends[1], 0);
    closefrom(1);
    _exit(daemon(0, 1) == 0 ? work_and_exit("daemon") : 1);
  }
  close(ends[1]);
  printf("daemon ended: %zd\n", read(ends[0], stack, 1));
}

static void closes_every_descriptor(void) {
  closefrom(0);
  volatile char* const block = malloc(1 << 24);
  for (int index = 0; index < 1 << 24; index += 64) {
    block[index] = 1;
  }
  work(kSeveralTicksMs);
  exit(10 + open("/dev/null", O_RDONLY) + open("/dev/null", O_RDONLY));
}

static void drops_its_uid(void) {
  if (geteuid() != 0 || setuid(65534) != 0) {
    skip("only root can drop its uid");
  }
  work_under_name("nobody");
}

static int (*set_option)(int, ...) = prctl;

// `listed` is the verdict on the calls, which end with -1, and `others` that on the rest.
static void install_filter(const int* calls, unsigned listed, unsigned others) {
  struct sock_filter steps[64] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  unsigned short count = 1;
  for (; *calls >= 0; ++calls) {
    steps[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *calls, 0, 1);
    steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
  }
  steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
  const struct sock_fprog filter = {count, steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (listed == SECCOMP_RET_ALLOW ? set_option(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0
                                  : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                            SECCOMP_FILTER_FLAG_TSYNC, &filter) != 0) {
    skip("seccomp is not available");
  }
}

static void work_and_say(const char* text) {
  for (int round = 0; round < 1000; ++round) {
    free(strdup(text));
    work_steps(kSeveralTicksSteps / 1000);
  }
  puts(text);
}

static void allow_almost_nothing(void) {
  prctl(PR_SET_NAME, "filtered");
  install_filter((int[]){SYS_write, SYS_exit_group, SYS_rt_sigreturn, -1}, SECCOMP_RET_ALLOW,
                 SECCOMP_RET_KILL_PROCESS);
  work_and_say("allowed three");
}

// As ctypes does.
static void filter_through_libcs_handle(void) {
  void* const libc = dlopen("libc.so.6", RTLD_NOW);
  printf("%d %d\n", dlsym(libc, "valloc") == dlsym(RTLD_DEFAULT, "valloc"),
         dlsym(RTLD_NEXT, "valloc") == dlsym(RTLD_DEFAULT, "valloc"));
  set_option = (int (*)(int, ...))dlsym(libc, "prctl");
  allow_almost_nothing();
}

static void allow_no_return_from_handlers(void) {
  install_filter((int[]){SYS_write, SYS_exit_group, -1}, SECCOMP_RET_ALLOW,
                 SECCOMP_RET_KILL_PROCESS);
  work_and_say("allowed two");
}

static void be_strict(void) {
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0) {
    work_and_say("strict");
  }
  syscall(SYS_exit, 0);
}

static void* say_in_thread(void* text) {
  work_and_say(text);
  return NULL;
}

static void forbid_what_a_profiler_needs(void) {
  pthread_t thread;
  install_filter((int[]){SYS_timer_create, SYS_sigaltstack, SYS_socket, SYS_close_range,
                         SYS_getrusage, SYS_getppid, SYS_rt_sigpending, -1},
                 SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
  pthread_create(&thread, NULL, say_in_thread, "thread");
  pthread_join(thread, NULL);
  in_child("forked", allow_almost_nothing);
  exec_by("execl");
}

static void has_seccomp_filters(void) {
  puts("the output has its buffer");
  in_child("three", allow_almost_nothing);
  in_child("handle", filter_through_libcs_handle);
  in_child("two", allow_no_return_from_handlers);
  in_child("strict", be_strict);
  in_child("forbidding", forbid_what_a_profiler_needs);
}

const struct Habit process_habits[] = {{"shows_environment", shows_environment},
                                       {"is_child", is_child},
                                       {"execs_in_every_way", execs_in_every_way},
                                       {"uses_the_shell", uses_the_shell},
                                       {"loads_a_library", loads_a_library},
                                       {"calls_what_is_wrapped", calls_what_is_wrapped},
                                       {"looks_for_functions", looks_for_functions},
                                       {"binds_a_library_deeply", binds_a_library_deeply},
                                       {"loads_into_a_namespace", loads_into_a_namespace},
                                       {"traps_its_system_calls", traps_its_system_calls},
                                       {"spawns_in_every_way", spawns_in_every_way},
                                       {"forks_in_every_way", forks_in_every_way},
                                       {"closes_every_descriptor", closes_every_descriptor},
                                       {"drops_its_uid", drops_its_uid},
                                       {"has_seccomp_filters", has_seccomp_filters},
                                       {NULL, NULL}};

// NOLINTEND(bugprone-command-processor,bugprone-unsafe-functions)
