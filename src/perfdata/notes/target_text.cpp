#include "target_text.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "memprof/base/text.h"

namespace memprof::perfdata {
namespace {

bool spells_target(std::span<const std::string> command, const std::string& target) {
  std::string text = command.front().substr(0, kLongestTarget);
  for (std::size_t word = 1; word < command.size() && text.size() < kLongestTarget; ++word) {
    text += ' ' + command[word].substr(0, kLongestTarget);
  }
  return text.substr(0, kLongestTarget) == target;
}

// "all CPUs", or "pid 12,13 and thread 20 on CPU 0-3".
bool describes_running_tasks(std::string_view target) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"all", "CPUs", "pid", "and", "thread", "on", "CPU"});
  const auto is_known = [&](std::string_view word) { return std::ranges::count(kWords, word) > 0; };
  const auto words = split(target, ' ');
  return !words.empty() && is_known(words.front()) &&
         std::ranges::all_of(words, [&](std::string_view word) {
           return is_known(word) || word.find_first_not_of("0123456789,-") == std::string::npos;
         });
}

}  // namespace

std::string without_arguments(const std::string& target,
                              std::span<const std::string> command_line) {
  // A command ends the recorder's own line, which alone tells a space in the program's path from
  // the one after it.
  for (auto command = command_line; !command.empty(); command = command.subspan(1)) {
    if (spells_target(command, target)) {
      return command.front().substr(0, kLongestTarget);
    }
  }
  return describes_running_tasks(target) ? target : target.substr(0, target.find(' '));
}

}  // namespace memprof::perfdata
