#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "manual.h"
#include "memprof/base/text.h"

namespace memprof::cli {
namespace {

constexpr std::string_view kIntroduction = R"(# Command reference

The build writes this page, and the man page, from the same declarations as `--help`. Results go to
standard output; notes, warnings and progress go to standard error. KEYS are [sort keys](keys.md).
)";

constexpr std::string_view kOptionColumns = "| Option | Meaning |\n|---|---|\n";

std::string markdown_section(std::string_view title, std::string_view terms,
                             std::span<const Definition> definitions) {
  std::string text = fmt::format("\n## {}\n\n| {} | Meaning |\n|---|---|\n", title, terms);
  for (const auto& [term, meaning] : definitions) {
    text += fmt::format("| {} | {} |\n", term, meaning);
  }
  return text;
}

// The help of --sort ends in a list of the keys, which have a page of their own.
std::string option_row(const Option& option) {
  const std::size_t end = option.placeholder == "KEYS" ? option.help.rfind(':') : std::string::npos;
  return fmt::format("| `{}` | {} |\n", option_heading(option), option.help.substr(0, end));
}

bool reads_recordings(const CommandEntry& command) {
  return std::ranges::count(command.options, "--symfs", &Option::names) != 0;
}

bool is_shared(const Option& option, const std::vector<CommandEntry>& commands) {
  return std::ranges::all_of(commands, [&](const CommandEntry& command) {
    return !reads_recordings(command) ||
           std::ranges::count(command.options, option_row(option), option_row) != 0;
  });
}

// Rows that an earlier table has are named and not repeated, once they are more than a few.
std::string option_table(const std::vector<const Option*>& options, std::string_view earlier) {
  constexpr std::size_t kMostRepeated = 2;
  std::string all_rows;
  std::string new_rows;
  std::vector<std::string> repeated;
  for (const Option* const option : options) {
    const std::string row = option_row(*option);
    all_rows += row;
    if (earlier.find(row) == std::string_view::npos) {
      new_rows += row;
    } else {
      repeated.push_back(fmt::format("`{}`", split(option->names, ',').back()));
    }
  }
  return repeated.size() <= kMostRepeated ? fmt::format("{}{}", kOptionColumns, all_rows)
                                          : fmt::format("{}{}\nAs above: {}.\n", kOptionColumns,
                                                        new_rows, fmt::join(repeated, ", "));
}

}  // namespace

std::string command_reference(const std::vector<CommandEntry>& commands) {
  std::string page(kIntroduction);
  std::string shared_rows;
  for (const CommandEntry& command : commands) {
    const CommandHelp& help = command.help;
    page += fmt::format(
        "\n## {}\n\n{}.{}\n\n```\n{}\n```\n\n", help.name, help.summary,
        reads_recordings(command) ? " It also takes the [shared options](#shared-options)." : "",
        usage_line(help));
    std::vector<const Option*> own;
    for (const Option& option : command.options) {
      const std::string row = option_row(option);
      if (!reads_recordings(command) || !is_shared(option, commands)) {
        own.push_back(&option);
      } else if (shared_rows.find(row) == std::string::npos) {
        shared_rows += row;
      }
    }
    page += option_table(own, page);
    if (!help.examples.empty()) {
      page += fmt::format("\n```\n{}\n```\n", help.examples);
    }
  }
  return fmt::format("{}\n## Shared options\n\n{}{}{}{}", page, kOptionColumns, shared_rows,
                     markdown_section("Exit status", "Status", kExitStatuses),
                     markdown_section("Environment", "Variable", kEnvironment));
}

}  // namespace memprof::cli
