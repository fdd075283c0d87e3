#include "runner.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/base/standard_streams.h"
#include "memprof/base/text.h"
#include "memprof/caveats/provenance.h"
#include "record/record_to_file.h"
#include "shell_command.h"

namespace memprof::cli {
namespace {

std::filesystem::path make_private_folder() {
  const char* const chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string path = parent + "/memprof-compare-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) {
    throw Error(fmt::format("cannot make a folder in {}: {}", parent, errno_text(errno)),
                "set TMPDIR to a writable folder with room for two recordings");
  }
  return path;
}

Descriptor open_for_command(const std::string& path, int flags) {
  const Descriptor opened(::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
  Descriptor stream = above_standard_streams(opened.get());
  if (!stream) {
    const int error_number = errno;
    throw file_error("open " + path, error_number);
  }
  return stream;
}

bool input_is(mode_t type) {
  struct stat input{};
  return ::fstat(STDIN_FILENO, &input) == 0 && (input.st_mode & S_IFMT) == type;
}

// Every run must read the same, and only a file can be read again.
Descriptor input_for_a_run() {
  return open_for_command(input_is(S_IFREG) ? "/proc/self/fd/0" : "/dev/null", O_RDONLY);
}

std::vector<std::string> last_lines_of(const Descriptor& file) {
  constexpr off_t kMostBytes = 2000;
  constexpr std::size_t kMostLines = 10;
  std::string text(kMostBytes, '\0');
  const off_t start = std::max<off_t>(::lseek(file.get(), 0, SEEK_END) - kMostBytes, 0);
  text.resize(static_cast<std::size_t>(
      std::max<ssize_t>(::pread(file.get(), text.data(), text.size(), start), 0)));
  const std::vector<std::string_view> lines = split(text, '\n');
  return {lines.end() - static_cast<std::ptrdiff_t>(std::min(lines.size(), kMostLines)),
          lines.end()};
}

// Its status is never the command's own, which might be the gate's.
Error failed_run_error(std::string_view command, int status) {
  return {fmt::format(
              "{} failed: {}", command,
              caveats::ending_clause({.status = static_cast<std::uint64_t>(status)}).value_or("")),
          status == host::kExitNotFound
              ? "check the name and PATH; a program in this folder is ./NAME"
              : "see why with --show-output; if that status is expected, write (COMMAND || true)"};
}

}  // namespace

std::string_view side_name(std::size_t side) { return side == 0 ? "OLD" : "NEW"; }

Runner::Runner(RecordOptions options, std::array<std::string, 2> lines, bool shows_output,
               Context& context)
    : options_(std::move(options)),
      lines_(std::move(lines)),
      shows_output_(shows_output),
      context_(context) {
  ::getrlimit(RLIMIT_NOFILE, &descriptor_limit_);
  if (int bytes = 0;
      input_is(S_IFIFO) && ::ioctl(STDIN_FILENO, FIONREAD, &bytes) == 0 && bytes > 0) {
    context.warn("the commands get no input, since a pipe can be read only once: redirect a file");
  }
  folder_ = make_private_folder();
}

Runner::~Runner() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Runner::recording(std::size_t side) const { return folder_ / side_name(side); }

std::optional<std::chrono::nanoseconds> Runner::record(std::size_t side) {
  if (stop()) {
    return std::nullopt;
  }
  options_.complete(arguments_for(lines_.at(side)));
  options_.other_command = arguments_for(lines_.at(1 - side));
  options_.file = recording(side);
  ::unlink(options_.file.c_str());
  // The last recording may have raised it.
  ::setrlimit(RLIMIT_NOFILE, &descriptor_limit_);

  const Descriptor input = input_for_a_run();
  const Descriptor nowhere = open_for_command("/dev/null", O_WRONLY);
  const Descriptor errors = open_for_command(folder_ / "stderr", O_RDWR | O_CREAT | O_TRUNC);
  const Repetition repetition{signals_,
                              {.input = input.get(),
                               .output = shows_output_ ? STDERR_FILENO : nowhere.get(),
                               .error = shows_output_ ? -1 : errors.get(),
                               .first_cpu = cpu_}};
  RecordedRun run;
  try {
    run = run_recording(options_, context_, &repetition);
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", side_name(side), error.what()), error.remedy());
  }
  options_.quiet = true;  // the backend is announced once
  if (stop()) {
    return std::nullopt;
  }
  if (run.status != 0) {
    last_words_ = last_lines_of(errors);
    throw failed_run_error(fmt::format("{} ('{}')", side_name(side), lines_.at(side)), run.status);
  }
  if (!run.survivors.empty() && !survivors_) {
    survivors_ = fmt::format(
        "{} left {} running, which is not measured and may slow later runs; "
        "have the command wait",
        side_name(side), run.survivors.front().name);
  }
  return run.elapsed;
}

}  // namespace memprof::cli
