#include <fcntl.h>
#include <paths.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string_view>

#include "exec/launch.h"
#include "interpose.h"
#include "lifecycle.h"
#include "runtime/own_memory.h"

// libc's system and popen start their shell with an environment that the agent cannot choose, and a
// command line, which every user can read, is no place for the channel's address. So both are made
// here, as POSIX describes them, from the posix_spawn that the agent hooks.
namespace memprof::agent {
namespace {

constinit Next<int(const char*)> next_system{"system"};
constinit Next<FILE*(const char*, const char*)> next_popen{"popen"};
constinit Next<int(FILE*)> next_pclose{"pclose"};
constinit Next<int(FILE*)> next_fclose{"fclose"};

// Whether the shell takes such a command for its options depends on the version of libc.
bool is_for_libc(const char* command) {
  return command == nullptr || *command == '-' || *command == '+' || !ensure_started();
}

int start_shell(pid_t& pid, const char* command, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes) {
  const std::array<const char*, 4> words{"sh", "-c", command, nullptr};
  return posix_spawn(&pid, _PATH_BSHELL, actions, attributes,
                     const_cast<char* const*>(words.data()), environ);
}

int wait_for(pid_t pid) {
  int status = -1;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

int wait_without_cancelling(pid_t pid) {
  int state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
  const int status = wait_for(pid);
  pthread_setcancelstate(state, nullptr);
  return status;
}

constinit pthread_mutex_t shell_lock = PTHREAD_MUTEX_INITIALIZER;

// The terminal's signals are ignored from the first system that is under way until the last ends.
constexpr std::array kTerminalSignals{SIGINT, SIGQUIT};
constinit std::array<struct sigaction, 2> terminal_actions{};
constinit int commands_under_way = 0;

// It is large for a small stack.
struct ShellCommand {
  pid_t shell;
  sigset_t mask;
  sigset_t signals;
  struct sigaction ignore;
  posix_spawnattr_t attributes;
};

// Leaves in `signals` those that the shell is to have with their default action.
void ignore_terminal(ShellCommand& command) {
  command.ignore.sa_handler = SIG_IGN;
  sigemptyset(&command.signals);
  pthread_mutex_lock(&shell_lock);
  for (std::size_t index = 0; index < kTerminalSignals.size(); ++index) {
    if (commands_under_way == 0) {
      sigaction(kTerminalSignals[index], &command.ignore, &terminal_actions[index]);
    }
    if (terminal_actions[index].sa_handler != SIG_IGN) {
      sigaddset(&command.signals, kTerminalSignals[index]);
    }
  }
  ++commands_under_way;
  pthread_mutex_unlock(&shell_lock);
}

void heed_terminal() {
  pthread_mutex_lock(&shell_lock);
  --commands_under_way;
  for (std::size_t index = 0; index < kTerminalSignals.size() && commands_under_way == 0; ++index) {
    sigaction(kTerminalSignals[index], &terminal_actions[index], nullptr);
  }
  pthread_mutex_unlock(&shell_lock);
}

void abandon(void* command) {
  const pid_t shell = static_cast<ShellCommand*>(command)->shell;
  kill(shell, SIGKILL);
  wait_without_cancelling(shell);
  heed_terminal();
}

// The handlers of pthread_cleanup_push need exceptions in C++. These are what libc's own code uses.
extern "C" [[gnu::visibility("default")]] void push_cleanup(_pthread_cleanup_buffer*,
                                                            void (*)(void*),
                                                            void*) asm("_pthread_cleanup_push");
extern "C" [[gnu::visibility("default")]] void pop_cleanup(_pthread_cleanup_buffer*,
                                                           int) asm("_pthread_cleanup_pop");

int run_command(ShellCommand& command, const char* text) {
  sigemptyset(&command.signals);
  sigaddset(&command.signals, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &command.signals, &command.mask);
  ignore_terminal(command);
  posix_spawnattr_init(&command.attributes);
  posix_spawnattr_setsigmask(&command.attributes, &command.mask);
  posix_spawnattr_setsigdefault(&command.attributes, &command.signals);
  posix_spawnattr_setflags(&command.attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  const int error = start_shell(command.shell, text, nullptr, &command.attributes);
  int status = W_EXITCODE(127, 0);
  if (error == 0) {
    _pthread_cleanup_buffer cleanup;
    push_cleanup(&cleanup, abandon, &command);
    status = wait_for(command.shell);
    pop_cleanup(&cleanup, 0);
  }
  heed_terminal();
  pthread_sigmask(SIG_SETMASK, &command.mask, nullptr);
  errno = error != 0 ? error : errno;
  return status;
}

// The streams that popen has open. Entries are reused, and those in use change only under the lock.
struct Pipe {
  Pipe* next;
  std::atomic<FILE*> stream;
  int fd;
  pid_t shell;
};
constinit std::atomic<Pipe*> pipes = nullptr;

Pipe* find_pipe(const FILE* stream) {
  Pipe* pipe = pipes;
  while (pipe != nullptr && pipe->stream != stream) {
    pipe = pipe->next;
  }
  return pipe;
}

Pipe* unused_pipe() {
  if (find_pipe(nullptr) == nullptr) {
    auto* const more = static_cast<Pipe*>(allocate_pages(kSmallestPageBytes));
    for (std::size_t index = 0; more != nullptr && index < kSmallestPageBytes / sizeof(Pipe);
         ++index) {
      pipes = new (more + index) Pipe{.next = pipes};
    }
  }
  return find_pipe(nullptr);
}

// Gives an error number. The shell has none of the other streams of popen.
int start_piped_shell(Pipe& pipe, const char* command, int childs_end, int standard_fd) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = posix_spawn_file_actions_adddup2(&actions, childs_end, standard_fd);
  for (const Pipe* other = pipes; other != nullptr && error == 0; other = other->next) {
    if (other->stream != nullptr && other->fd != standard_fd) {
      error = posix_spawn_file_actions_addclose(&actions, other->fd);
    }
  }
  error = error != 0 ? error : start_shell(pipe.shell, command, &actions, nullptr);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

FILE* open_pipe(const char* command, bool reads, bool closes_on_exec) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    return nullptr;
  }
  const int own_end = ends[reads ? 0 : 1];
  const int childs_end = ends[reads ? 1 : 0];
  FILE* const stream = fdopen(own_end, reads ? "r" : "w");
  pthread_mutex_lock(&shell_lock);
  Pipe* const pipe = stream != nullptr ? unused_pipe() : nullptr;
  const int error = pipe == nullptr ? ENOMEM
                                    : start_piped_shell(*pipe, command, childs_end,
                                                        reads ? STDOUT_FILENO : STDIN_FILENO);
  if (error == 0) {
    fcntl(own_end, F_SETFD, closes_on_exec ? FD_CLOEXEC : 0);
    pipe->fd = own_end;
    pipe->stream = stream;
  }
  pthread_mutex_unlock(&shell_lock);
  program_call(SYS_close, childs_end);
  if (error == 0) {
    return stream;
  }
  if (stream != nullptr) {
    next_fclose(stream);
  } else {
    program_call(SYS_close, own_end);
  }
  errno = error;
  return nullptr;
}

// In glibc, fclose too waits for the shell.
int close_stream(FILE* stream, Next<int(FILE*)>& next) {
  Pipe* const pipe = stream != nullptr ? find_pipe(stream) : nullptr;
  if (pipe == nullptr) {
    return next(stream);
  }
  pthread_mutex_lock(&shell_lock);
  const pid_t shell = pipe->shell;
  fcntl(pipe->fd, F_SETFD, FD_CLOEXEC);
  pipe->stream = nullptr;
  pthread_mutex_unlock(&shell_lock);
  const int result = next_fclose(stream);
  const int status = wait_without_cancelling(shell);
  return status != 0 ? status : result;
}

}  // namespace

void forget_parents_shells() { shell_lock = PTHREAD_MUTEX_INITIALIZER; }

MEMPROF_INTERPOSE int system(const char* command) {
  if (!is_for_libc(command)) {
    if (const Scratch room(sizeof(ShellCommand)); room.data() != nullptr) {
      return run_command(*new (room.data()) ShellCommand{}, command);
    }
  }
  return next_system(command);
}

MEMPROF_INTERPOSE FILE* popen(const char* command, const char* mode) {
  const std::string_view letters = mode;
  const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
  if (is_for_libc(command) || has('r') == has('w') ||
      letters.find_first_not_of("rwe") != std::string_view::npos) {
    return next_popen(command, mode);
  }
  return open_pipe(command, has('r'), has('e'));
}

MEMPROF_INTERPOSE int pclose(FILE* stream) { return close_stream(stream, next_pclose); }

MEMPROF_INTERPOSE int fclose(FILE* stream) { return close_stream(stream, next_fclose); }

}  // namespace memprof::agent
