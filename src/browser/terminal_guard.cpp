#include "terminal_guard.h"

#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace memprof::browser {
namespace {

constexpr auto kFatalSignals =
    std::to_array({SIGHUP, SIGINT, SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGUSR1,
                   SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS});

struct SavedTerminal {
  termios modes;
  std::array<char, 256> reset;
  std::size_t reset_size;
};

SavedTerminal saved_terminal;

extern "C" void restore_terminal_and_die(int signal) {
  [[maybe_unused]] const ssize_t written =
      ::write(STDOUT_FILENO, saved_terminal.reset.data(), saved_terminal.reset_size);
  ::tcsetattr(STDOUT_FILENO, TCSANOW, &saved_terminal.modes);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// A signal that is ignored, or that something else handles, stays so.
void replace_handlers(void (*from)(int), void (*to)(int)) {
  for (const int signal : kFatalSignals) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == from) {
      action.sa_handler = to;
      ::sigaction(signal, &action, nullptr);
    }
  }
}

}  // namespace

TerminalGuard::TerminalGuard(std::string_view reset) {
  ::tcgetattr(STDOUT_FILENO, &saved_terminal.modes);
  saved_terminal.reset_size = reset.copy(saved_terminal.reset.data(), saved_terminal.reset.size());
  replace_handlers(SIG_DFL, restore_terminal_and_die);
}

TerminalGuard::~TerminalGuard() { replace_handlers(restore_terminal_and_die, SIG_DFL); }

}  // namespace memprof::browser
