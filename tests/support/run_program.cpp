#include "support/run_program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "memprof/base/error.h"

namespace memprof::test {

RunningProgram::RunningProgram(const std::vector<std::string>& arguments,
                               const std::string& working_dir) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) {
    argv.push_back(const_cast<char*>(argument.c_str()));
  }
  argv.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, 1, (streams_ / "out").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&files, 2, (streams_ / "err").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addchdir_np(&files, working_dir.c_str());

  // A test run in the background inherits an ignored SIGINT, which its programs must not.
  sigset_t every_signal;
  sigfillset(&every_signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &every_signal);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  const int error_number = posix_spawnp(&pid_, argv[0], &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error_number != 0) {
    throw file_error("run " + arguments[0], error_number);
  }
}

RunningProgram::~RunningProgram() {
  if (pid_ > 0) {
    ::kill(-pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
}

std::string RunningProgram::out_so_far() const { return read_file(streams_ / "out"); }

Outcome RunningProgram::wait() {
  int status = 0;
  ::waitpid(pid_, &status, 0);
  pid_ = -1;
  return {.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          .out = out_so_far(),
          .err = read_file(streams_ / "err")};
}

Outcome run_program(const std::vector<std::string>& arguments, const std::string& working_dir) {
  return RunningProgram(arguments, working_dir).wait();
}

bool is_installed(const std::string& program) {
  return run_program({"sh", "-c", "command -v \"$0\"", program}).status == 0;
}

}  // namespace memprof::test
