#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdarg>

#include "exec/launch.h"
#include "interpose.h"
#include "limits/seccomp.h"
#include "runtime/own_stack.h"

namespace memprof::agent {
namespace {

using Strings = char* const*;
using SpawnFunction = int(pid_t*, const char*, const posix_spawn_file_actions_t*,
                          const posix_spawnattr_t*, Strings, Strings);

constinit Next<int(const char*, Strings, Strings)> next_execve{"execve"};
constinit Next<int(const char*, Strings, Strings)> next_execvpe{"execvpe"};
constinit Next<int(int, Strings, Strings)> next_fexecve{"fexecve"};
constinit Next<int(int, const char*, Strings, Strings, int)> next_execveat{"execveat"};
constinit Next<int(posix_spawn_file_actions_t*, const char*)> next_addchdir{
    "posix_spawn_file_actions_addchdir_np"};
constinit Next<int(posix_spawn_file_actions_t*, int)> next_addfchdir{
    "posix_spawn_file_actions_addfchdir_np"};

// A spawn's file actions are opaque, so this is all that is known of them.
constinit std::atomic<bool> spawns_change_directory = false;

int exec_file(const char* path, Strings arguments, Strings environment) {
  return replace_process({.path = path, .arguments = arguments}, environment,
                         [&](Strings chosen) { return next_execve(path, arguments, chosen); });
}

int exec_by_search(const char* name, Strings arguments, Strings environment) {
  return replace_process({.path = name, .arguments = arguments, .searches_path = true}, environment,
                         [&](Strings chosen) { return next_execvpe(name, arguments, chosen); });
}

enum class ListEnd { kNull, kEnvironment };

int exec_list(decltype(exec_file)* exec, const char* path, const char* first, va_list rest,
              ListEnd list_end) {
  std::size_t count = 1;
  va_list counted;
  va_copy(counted, rest);
  while (va_arg(counted, const char*) != nullptr) {
    ++count;
  }
  va_end(counted);
  auto** const arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (std::size_t index = 1; index <= count; ++index) {
    arguments[index] = va_arg(rest, char*);
  }
  return exec(path, arguments, list_end == ListEnd::kEnvironment ? va_arg(rest, Strings) : environ);
}

int stand_in_for_execv(const char* path, Strings arguments) {
  return exec_file(path, arguments, environ);
}

int stand_in_for_execvp(const char* name, Strings arguments) {
  return exec_by_search(name, arguments, environ);
}

template <decltype(exec_file)* kExec, ListEnd kListEnd>
int stand_in_with_list(const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = exec_list(kExec, path, first, rest, kListEnd);
  va_end(rest);
  return result;
}

// glibc's pidfd_spawn gives a descriptor where posix_spawn gives a pid, and is otherwise the same.
struct Spawner {
  Next<SpawnFunction> next;
  bool searches_path;
  bool gives_descriptor;
};

constinit Spawner by_path{Next<SpawnFunction>("posix_spawn"), false, false};
constinit Spawner by_search{Next<SpawnFunction>("posix_spawnp"), true, false};
constinit Spawner descriptor_by_path{Next<SpawnFunction>("pidfd_spawn"), false, true};
constinit Spawner descriptor_by_search{Next<SpawnFunction>("pidfd_spawnp"), true, true};
constinit Next<pid_t(int)> next_pidfd_getpid{"pidfd_getpid"};

int spawn_with(Spawner& spawner, int* result, const char* path,
               const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes,
               Strings arguments, Strings environment) {
  if (spawner.next.get() == nullptr) {
    return ENOSYS;
  }
  const ExecTarget program{.path = path,
                           .arguments = arguments,
                           .searches_path = spawner.searches_path,
                           .may_change_directory = actions != nullptr && spawns_change_directory};
  return spawn_process(program, environment, [&](Strings chosen, pid_t& child) {
    int* const given = result != nullptr || spawner.gives_descriptor ? result : &child;
    const int error = spawner.next(given, path, actions, attributes, arguments, chosen);
    if (error == 0 && !spawner.gives_descriptor) {
      child = *given;
    } else if (error == 0 && given != nullptr && next_pidfd_getpid.get() != nullptr &&
               !is_restricted()) {
      with_ample_stack([&] { child = std::max(next_pidfd_getpid(*given), 0); });
    }
    return error;
  });
}

}  // namespace

MEMPROF_INTERPOSE int execve(const char* path, Strings arguments, Strings environment) noexcept {
  return exec_file(path, arguments, environment);
}

MEMPROF_INTERPOSE int execvpe(const char* name, Strings arguments, Strings environment) noexcept {
  return exec_by_search(name, arguments, environment);
}

MEMPROF_STAND_IN(execv, stand_in_for_execv)
MEMPROF_STAND_IN(execvp, stand_in_for_execvp)
MEMPROF_STAND_IN(execl, (stand_in_with_list<exec_file, ListEnd::kNull>))
MEMPROF_STAND_IN(execle, (stand_in_with_list<exec_file, ListEnd::kEnvironment>))
MEMPROF_STAND_IN(execlp, (stand_in_with_list<exec_by_search, ListEnd::kNull>))

MEMPROF_INTERPOSE int fexecve(int fd, Strings arguments, Strings environment) noexcept {
  return replace_process({.path = "", .arguments = arguments, .directory = fd}, environment,
                         [&](Strings chosen) { return next_fexecve(fd, arguments, chosen); });
}

MEMPROF_INTERPOSE int execveat(int directory, const char* path, Strings arguments,
                               Strings environment, int flags) noexcept {
  if (next_execveat.get() == nullptr) {
    errno = ENOSYS;
    return -1;
  }
  return replace_process(
      {.path = path, .arguments = arguments, .directory = directory}, environment,
      [&](Strings chosen) { return next_execveat(directory, path, arguments, chosen, flags); });
}

#define MEMPROF_SPAWNS(name, spawner)                                                            \
  MEMPROF_INTERPOSE SpawnFunction hook_##name asm(#name);                                        \
  int hook_##name(int* result, const char* path, const posix_spawn_file_actions_t* actions,      \
                  const posix_spawnattr_t* attributes, Strings arguments, Strings environment) { \
    return spawn_with(spawner, result, path, actions, attributes, arguments, environment);       \
  }

MEMPROF_SPAWNS(posix_spawn, by_path)
MEMPROF_SPAWNS(posix_spawnp, by_search)
MEMPROF_SPAWNS(hook_pidfd_spawn, descriptor_by_path)
MEMPROF_SPAWNS(hook_pidfd_spawnp, descriptor_by_search)
asm(".symver hook_pidfd_spawn, pidfd_spawn@GLIBC_2.39");
asm(".symver hook_pidfd_spawnp, pidfd_spawnp@GLIBC_2.39");

MEMPROF_INTERPOSE int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t* actions,
                                                           const char* path) noexcept {
  spawns_change_directory = true;
  return next_addchdir(actions, path);
}

MEMPROF_INTERPOSE int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t* actions,
                                                            int fd) noexcept {
  spawns_change_directory = true;
  return next_addfchdir(actions, fd);
}

}  // namespace memprof::agent
