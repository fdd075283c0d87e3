#include <ostream>

#include "memprof/base/text.h"
#include "memprof/cli/command.h"

namespace memprof::cli {

// One write for a line, so that it is not torn by the output of a profiled program.
void Context::note(std::string_view text) const {
  err << "memprof: " + printable(text) + '\n' << std::flush;
}

void Context::warn(std::string_view text) const { note(std::string("warning: ").append(text)); }

void Context::warn(const std::vector<std::string>& texts) const {
  for (const std::string& text : texts) {
    warn(text);
  }
}

}  // namespace memprof::cli
