#include "shell_command.h"

#include <wordexp.h>

#include <optional>
#include <string_view>

#include "memprof/host/child_process.h"

namespace memprof::cli {
namespace {

// A pipe's status is that of its last command, so a program that failed at once before it would
// pass for a fast one. Unlike pipefail, this lets a reader cut its writer off (141), as head does.
constexpr std::string_view kCheckOfPipe = R"(

set -- $? "${PIPESTATUS[@]}"
(($1 == 0)) || exit $1
for status in "${@:2:$#-2}"; do ((status == 0 || status == 141)) || exit $status; done)";

// Nothing for a line with an operator, a substitution or a comment.
std::optional<std::vector<std::string>> plain_words(const std::string& line) {
  wordexp_t found{};
  if (line.find_first_of("$`#") != std::string::npos ||
      ::wordexp(line.c_str(), &found, WRDE_NOCMD) != 0) {
    return std::nullopt;
  }
  std::vector<std::string> words(found.we_wordv, found.we_wordv + found.we_wordc);
  ::wordfree(&found);
  return words;
}

// As against an assignment, a keyword or a builtin. A path that cannot be run
// counts, since the recorder explains that better than a shell does.
bool names_a_program(const std::string& word) {
  return word.find('=') == std::string::npos &&
         (word.find('/') != std::string::npos || host::find_program(word));
}

}  // namespace

std::vector<std::string> arguments_for(const std::string& line) {
  if (auto words = plain_words(line); words && !words->empty() && names_a_program(words->front())) {
    return std::move(*words);
  }
  const bool has_pipe = line.find('|') != std::string::npos;
  return {"bash", "-c", has_pipe ? line + std::string(kCheckOfPipe) : line};
}

}  // namespace memprof::cli
