#include "output.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include <fmt/core.h>

#include "memprof/base/descriptor.h"
#include "memprof/base/error.h"
#include "option_values.h"

namespace memprof::cli {
namespace {

void write_stream(const std::string& path, const std::string& shown_name,
                  const std::function<void(std::ostream&)>& write) {
  std::ofstream file(path);
  if (file) {
    write(file);
    file.close();
  }
  if (!file) {
    throw file_error("write " + shown_name, errno);
  }
}

}  // namespace

Option Output::format_option() {
  return {"--format", "FORMAT",
          offers_exports_ ? "text (the default), json, csv, html, pprof or folded"
                          : "text (the default), json or csv",
          [this](const std::string& name) {
            format_ = render::parse_format(name, offers_exports_);
            has_format_ = true;
          },
          render::format_names(offers_exports_)};
}

Option Output::file_option() {
  return text_option("-o,--output", "FILE", "Write to FILE, not to standard output", file_);
}

bool Output::is_terminal(const Context& context) const {
  if (file().empty()) {
    return context.out_is_terminal;
  }
  std::error_code ignored;
  return std::filesystem::is_character_file(file_, ignored) &&
         ::isatty(Descriptor(::open(file_.c_str(), O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC))
                      .get()) != 0;
}

void Output::write(const table::Document& document, const Context& context) const {
  if (const std::string extension = std::filesystem::path(file_).extension();
      !has_format_ && !extension.empty() && extension != ".text" &&
      std::ranges::count(render::format_names(offers_exports_), extension.substr(1)) != 0) {
    context.warn(fmt::format("{} gets plain text: add --format {}", file_, extension.substr(1)));
  }
  const auto width = file().empty() ? context.terminal_width : std::nullopt;
  deliver(context,
          [&](std::ostream& out) { render::write_document(out, document, format_, width); });
}

void Output::deliver(const Context& context,
                     const std::function<void(std::ostream&)>& write) const {
  namespace fs = std::filesystem;
  if (file().empty()) {
    write(context.out);
    return;
  }
  std::error_code ignored;
  const fs::file_status old = fs::symlink_status(file_, ignored);
  const bool replaces = fs::is_regular_file(old);
  // A device, a pipe or a link such as /dev/stdout must be written through, not replaced.
  if (fs::exists(old) && !replaces) {
    write_stream(file_, file_, write);
    return;
  }
  std::string draft = replaces ? file_ + ".XXXXXX" : file_;
  if (replaces && (::access(file_.c_str(), W_OK) != 0 || !Descriptor(::mkstemp(draft.data())))) {
    throw file_error("write " + file_, errno);
  }
  try {
    write_stream(draft, file_, write);
    if (replaces) {
      fs::permissions(draft, old.permissions(), ignored);
      if (std::rename(draft.c_str(), file_.c_str()) != 0) {
        throw file_error("replace " + file_, errno);
      }
    }
  } catch (...) {
    fs::remove(draft, ignored);
    throw;
  }
}

}  // namespace memprof::cli
