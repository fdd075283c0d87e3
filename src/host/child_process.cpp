#include "memprof/host/child_process.h"

#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/host/processes.h"
#include "memprof/host/system_files.h"

namespace memprof::host {
namespace {

using namespace std::chrono_literals;

// SIGCHLD may go to a thread that does not block it, so a wait also looks this often.
constexpr auto kChildCheckInterval = 50ms;
// A kill of our whole process group cannot be told from a kill of memprof alone. A command that
// got the signal too has this long to act on it before it is sent a second one.
constexpr auto kSharedSignalGrace = 200ms;

void move_to_cpu(int cpu) {
  cpu_set_t allowed;
  cpu_set_t only{};
  CPU_SET(static_cast<std::size_t>(cpu), &only);
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
      ::sched_setaffinity(0, sizeof only, &only) == 0) {
    ::sched_setaffinity(0, sizeof allowed, &allowed);
  }
}

// Runs in the child. The gate gives a byte to go ahead, or closes; it takes the errno of a failure.
[[noreturn]] void exec_when_released(int gate, char* const* arguments, char* const* environment,
                                     ChildSetup setup, const SignalWatch& signals) {
  char go = 0;
  if (TEMP_FAILURE_RETRY(::read(gate, &go, 1)) == 1) {
    for (const auto& [from, to] :
         {std::pair(setup.input, STDIN_FILENO), std::pair(setup.output, STDOUT_FILENO),
          std::pair(setup.error, STDERR_FILENO)}) {
      if (from >= 0) {
        ::dup2(from, to);
      }
    }
    if (setup.leaves_terminal) {
      ::setsid();
    }
    if (setup.first_cpu >= 0) {
      move_to_cpu(setup.first_cpu);
    }
    signals.restore();
    ::execvpe(arguments[0], arguments, environment);
    const int error_number = errno;
    ::send(gate, &error_number, sizeof error_number, MSG_NOSIGNAL);
  }
  ::_exit(kExitNotFound);
}

Error exec_error(const std::string& program, int error_number) {
  const auto failure = [&](std::string_view why, const std::string& remedy, int status) {
    return Error(fmt::format("cannot run '{}': {}", program, why), remedy, status);
  };
  const bool on_path = program.find('/') == std::string::npos;
  const bool missing = error_number == ENOENT || error_number == ENOTDIR;
  std::error_code unknown;
  if (missing && on_path) {
    return failure("command not found",
                   std::filesystem::is_regular_file(program, unknown)
                       ? fmt::format("to run the one in this folder, type ./{}", program)
                       : "check the name and PATH, or give the program's path",
                   kExitNotFound);
  }
  if (missing && path_exists(program)) {
    return failure("its interpreter or dynamic loader is missing",
                   "check its #! line (a CRLF line end breaks it), or what system it was built for",
                   kExitNotFound);
  }
  if (missing) {
    return failure(errno_text(error_number), "check the path", kExitNotFound);
  }
  if (!on_path && std::filesystem::is_directory(program, unknown)) {
    return failure("it is a folder", "name a program", kExitCannotRun);
  }
  return failure(errno_text(error_number),
                 error_number == EACCES ? "make it executable (chmod +x), on a mount without noexec"
                                        : "check that it runs without memprof",
                 kExitCannotRun);
}

std::vector<std::string> environment_with(const ChildProcess::Variables& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!variables.contains(text.substr(0, text.find('=')))) {
      entries.push_back(text);
    }
  }
  for (const auto& [name, value] : variables) {
    entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) {
    pointers.push_back(const_cast<char*>(word.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

bool is_executable_file(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::is_regular_file(path, unknown) && ::access(path.c_str(), X_OK) == 0;
}

}  // namespace

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    return is_executable_file(name) ? std::optional(name) : std::nullopt;
  }
  const char* const variable = std::getenv("PATH");
  const std::string folders = variable != nullptr ? variable : "/bin:/usr/bin";
  // An empty entry is the working directory.
  for (std::size_t start = 0; start <= folders.size();) {
    const std::size_t end = std::min(folders.find(':', start), folders.size());
    std::string path = std::filesystem::path(folders.substr(start, end - start)) / name;
    if (is_executable_file(path)) {
      return path;
    }
    start = end + 1;
  }
  return std::nullopt;
}

ChildProcess::ChildProcess(const std::vector<std::string>& command, SignalWatch& signals,
                           ChildSetup setup, const Variables& variables)
    : program_(command.at(0)),
      signals_(signals),
      has_own_session_(setup.leaves_terminal),
      first_cpu_(setup.first_cpu) {
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<std::string> entries = environment_with(variables);
  const std::vector<char*> environment = pointers_to(entries);

  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw file_error("start " + program_, errno);
  }
  gate_ = Descriptor(ends[0]);
  const Descriptor child_end(ends[1]);
  pid_ = ::fork();
  if (pid_ < 0) {
    throw Error(fmt::format("cannot start {}: {}", program_, errno_text(errno)),
                "check free memory and the process limit (ulimit -u)");
  }
  if (pid_ == 0) {
    gate_.reset();
    exec_when_released(child_end.get(), arguments.data(), environment.data(), setup, signals);
  }
}

ChildProcess::~ChildProcess() {
  if (gate_ && !status_) {
    ::kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
  }
}

void ChildProcess::release() {
  const char go = 1;
  int error_number = 0;
  // An exec takes the CPU that has lately had least to do.
  if (first_cpu_ >= 0 && ::sched_getcpu() == first_cpu_) {
    move_to_cpu(another_cpu());
  }
  ::send(gate_.get(), &go, 1, MSG_NOSIGNAL);
  // A successful exec closes the other end.
  if (TEMP_FAILURE_RETRY(::read(gate_.get(), &error_number, sizeof error_number)) > 0) {
    throw exec_error(program_, error_number);
  }
  gate_.reset();
}

std::optional<int> ChildProcess::status() {
  if (!status_ && !handles_interrupts_) {
    handles_interrupts_ = !takes_default_action({}, pid_, SIGINT);
  }
  rusage usage{};
  if (int raw = 0; !status_ && ::wait4(pid_, &raw, WNOHANG, &usage) == pid_) {
    const auto duration_of = [](const timeval& time) {
      return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
    };
    system_time_ = duration_of(usage.ru_stime);
    cpu_time_ = duration_of(usage.ru_utime) + system_time_;
    status_ = WIFSIGNALED(raw) ? kExitSignalBase + WTERMSIG(raw) : WEXITSTATUS(raw);
    died_of_interrupt_ = WIFSIGNALED(raw) && WTERMSIG(raw) == SIGINT;
    signals_.take();  // what is pending may be what the command has just handled
    interrupts_handled_ = handles_interrupts_ ? signals_.interrupts() : 0;
  }
  return status_;
}

bool ChildProcess::was_interrupted() {
  signals_.take();
  return died_of_interrupt_ || signals_.interrupts() != interrupts_handled_;
}

std::optional<int> ChildProcess::wait_for(std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!status() && std::chrono::steady_clock::now() < deadline) {
    pollfd watch{.fd = signals_.fd(), .events = POLLIN};
    ::poll(&watch, 1, kChildCheckInterval.count());
    if (const auto signal = signals_.take()) {
      pass_on(*signal);
    }
  }
  return status_;
}

int ChildProcess::wait() {
  while (!status_) {
    wait_for(1h);
  }
  return *status_;
}

void ChildProcess::pass_on(const StopSignal& signal) {
  const int number = signal.ignored_by_children ? SIGTERM : signal.number;
  if (has_own_session_ && !status()) {
    ::kill(-pid_, number);
  }
  if (has_own_session_ || signal.from_terminal) {
    return;
  }
  for (auto waited = 0ms; waited < kSharedSignalGrace && !status(); waited += 10ms) {
    std::this_thread::sleep_for(10ms);
  }
  if (!status()) {
    ::kill(pid_, number);
  }
}

int another_cpu() {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  const int own = ::sched_getcpu();
  for (int step = 1; step < CPU_SETSIZE; ++step) {
    if (const int cpu = (own + step) % CPU_SETSIZE;
        CPU_ISSET(static_cast<std::size_t>(cpu), &allowed)) {
      return cpu;
    }
  }
  return -1;
}

std::uint64_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace memprof::host
