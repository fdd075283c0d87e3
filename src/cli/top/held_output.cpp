#include "top/held_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ostream>
#include <span>

#include "memprof/base/draft_file.h"
#include "memprof/base/error.h"
#include "memprof/base/standard_streams.h"

namespace memprof::cli {
namespace {

// More would push memprof's own lines, and much else, out of the terminal's history.
constexpr std::uint64_t kMostOutputPrinted = 64 << 10;

}  // namespace

HeldOutput::HeldOutput(const Context& context)
    : context_(context),
      path_(temporary_folder() + "/memprof-output-XXXXXX"),
      no_input_(::open("/dev/null", O_RDONLY | O_CLOEXEC)) {
  if (!no_input_) {
    throw file_error("read /dev/null", errno);
  }
  file_ = above_standard_streams(Descriptor(::mkostemp(path_.data(), O_APPEND | O_CLOEXEC)).get());
  if (!file_) {
    throw Error(
        file_error("make a file for the command's output in " + temporary_folder(), errno).what(),
        "set TMPDIR to a writable folder, or pass --stdio");
  }
}

HeldOutput::~HeldOutput() {
  try {
    release();
  } catch (const std::exception& failure) {
    context_.warn(failure.what());
  }
}

host::ChildSetup HeldOutput::streams() const {
  return {.input = ::isatty(STDIN_FILENO) != 0 ? no_input_.get() : -1,
          .output = file_.get(),
          .error = context_.err_is_terminal ? file_.get() : -1,
          .leaves_terminal = true};
}

void HeldOutput::release() const {
  std::string text(kMostOutputPrinted + 1, '\0');
  text.resize(read_at(file_.get(), std::as_writable_bytes(std::span(text)), 0, path_));
  // Once the terminal is closed, nobody would learn the name of a file that is kept for later.
  const bool is_useless = text.empty() && ::isatty(STDOUT_FILENO) == 0;
  // These are the command's own bytes on its own terminal, only late.
  if (is_useless ||
      (!is_kept_ && text.size() <= kMostOutputPrinted && context_.out << text << std::flush)) {
    ::unlink(path_.c_str());
  } else {
    context_.note("the command's output is in " + path_);
  }
}

}  // namespace memprof::cli
