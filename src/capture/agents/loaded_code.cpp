#include "agents/loaded_code.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <mutex>
#include <vector>

#include "agents/raw_system_calls.h"
#include "memprof/base/descriptor.h"
#include "memprof/base/text.h"
#include "memprof/channel/code_scan.h"
#include "memprof/freestanding/eligibility.h"

namespace memprof::capture {
namespace {

// The ELF file that runs when `path` is executed.
std::string executable_of(std::string path) {
  for (int depth = 0; depth < freestanding::kMostInterpreters; ++depth) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    freestanding::eligibility::FileStart start{};
    const ssize_t length = ::read(file.get(), start.data(), start.size() - 1);
    const char* const interpreter = length > 0 ? freestanding::eligibility::interpreter_of(
                                                     start, static_cast<std::size_t>(length))
                                               : nullptr;
    if (interpreter == nullptr) {
      break;
    }
    path = interpreter;
  }
  return path;
}

// A program's own functions come before the agent's, so only a library's count.
bool wraps_what_agent_replaces(int fd) {
  Elf64_Ehdr header{};
  if (::pread(fd, &header, sizeof header, 0) != sizeof header ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    return false;
  }
  const freestanding::ProgramFile file(fd, header);
  return !file.has_interpreter() &&
         std::ranges::any_of(channel::kFunctionsNotToWrap,
                             [&](auto name) { return file.defines(name); });
}

// Only the loader knows all the rules of its search. With --list it runs no code of the program.
std::string list_libraries(const std::string& executable, std::span<const char* const> options) {
  std::array<int, 2> ends{};
  const char* const loader = freestanding::own_loader_path();
  if (loader == nullptr || ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return {};
  }
  const Descriptor from_loader(ends[0]);
  Descriptor to_memprof(ends[1]);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, to_memprof.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  std::error_code ignored;
  const std::string real_path = std::filesystem::canonical(executable, ignored);
  std::vector<const char*> words{loader};
  for (std::size_t index = 0; index < options.size(); ++index) {
    // An auditor would be run.
    if (std::string_view(options[index]) == "--audit") {
      ++index;
    } else {
      words.push_back(options[index]);
    }
  }
  words.insert(words.end(), {"--list", real_path.c_str(), nullptr});
  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, loader, &actions, nullptr,
                                  const_cast<char* const*>(words.data()), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  to_memprof = {};
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t count = 0; (count = ::read(from_loader.get(), piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), static_cast<std::size_t>(count));
  }
  if (error == 0) {
    ::waitpid(pid, nullptr, 0);
  }
  return text;
}

}  // namespace

bool is_hazardous_file(int fd) {
  static std::mutex mutex;
  static std::map<std::uint64_t, bool> verdicts;
  struct stat status{};
  if (::fstat(fd, &status) != 0) {
    return false;
  }
  const std::scoped_lock lock(mutex);
  const auto [verdict, is_new] = verdicts.try_emplace(channel::file_key(status));
  if (is_new) {
    verdict->second = wraps_what_agent_replaces(fd) || makes_hazardous_system_calls(fd);
  }
  return verdict->second;
}

std::optional<std::string> find_hazardous_file(const std::string& program,
                                               std::span<const char* const> loader_options) {
  std::vector<std::string> files{executable_of(program)};
  const std::string listing = list_libraries(files.front(), loader_options);
  // Each line is "NAME => PATH (ADDRESS)" or "PATH (ADDRESS)".
  for (std::string_view line : split(listing, '\n')) {
    constexpr std::string_view kArrow = " => ";
    const std::size_t arrow = line.find(kArrow);
    line.remove_prefix(arrow != std::string_view::npos ? arrow + kArrow.size() : 0);
    line = trim(line.substr(0, line.rfind(" (")));
    if (!channel::is_exempt_from_scan(line)) {
      files.emplace_back(line);
    }
  }
  for (const std::string& path : files) {
    if (const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
        file && is_hazardous_file(file.get())) {
      return path;
    }
  }
  return std::nullopt;
}

}  // namespace memprof::capture
