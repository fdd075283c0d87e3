#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "memprof/base/text.h"
#include "memprof/cli/command.h"

namespace {

// COLUMNS asks for a width even in a pipe, as for `memprof report | less`.
std::optional<std::size_t> output_width() {
  constexpr std::uint64_t kWidest = 10000;
  const char* const columns = std::getenv("COLUMNS");
  if (const auto asked = memprof::parse_unsigned(columns != nullptr ? columns : ""); asked > 0) {
    return std::min(*asked, kWidest);
  }
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) {
    return std::nullopt;
  }
  return size.ws_col != 0 ? size.ws_col : 80;
}

std::optional<memprof::host::HostPaths> sysroot() {
  const char* const root = std::getenv("MEMPROF_SYSROOT");
  if (root == nullptr || *root == '\0') {
    return std::nullopt;
  }
  return memprof::host::HostPaths{root};
}

// The build tree is laid out like an installed one, which may have been moved.
std::string agent_path() {
  std::error_code unknown;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", unknown);
  return unknown ? "" : program.parent_path().parent_path() / "lib/memprof/libmemprof-agent.so";
}

}  // namespace

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  const auto kernel = memprof::host::running_kernel();
  memprof::cli::Context context{.kernel = *kernel,
                                .out = std::cout,
                                .err = std::cerr,
                                .sysroot = sysroot(),
                                .terminal_width = output_width(),
                                .out_is_terminal = ::isatty(STDOUT_FILENO) != 0,
                                .err_is_terminal = ::isatty(STDERR_FILENO) != 0,
                                .command_line = {argv, argv + argc},
                                .agent_path = agent_path()};
  const int status = memprof::cli::run_memprof({argv + 1, argv + argc}, context);
  if (context.was_interrupted) {
    std::raise(SIGINT);
  }
  return status;
}
