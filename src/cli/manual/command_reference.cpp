#include <span>

#include <fmt/core.h>

#include "manual.h"

namespace memprof::cli {
namespace {

constexpr std::string_view kIntroduction = R"(# Command reference

The build writes this page, and the man page, from the same declarations as `--help`. Results go to
standard output; notes, warnings and progress go to standard error.
)";

std::string markdown_section(std::string_view title, std::string_view terms,
                             std::span<const Definition> definitions) {
  std::string text = fmt::format("\n## {}\n\n| {} | Meaning |\n|---|---|\n", title, terms);
  for (const auto& [term, meaning] : definitions) {
    text += fmt::format("| {} | {} |\n", term, meaning);
  }
  return text;
}

}  // namespace

std::string command_reference(const std::vector<CommandEntry>& commands) {
  std::string page(kIntroduction);
  for (const auto& [help, options] : commands) {
    page += fmt::format("\n## {}\n\n{}.\n\n```\n{}\n```\n\n| Option | Meaning |\n|---|---|\n",
                        help.name, help.summary, usage_line(help));
    for (const Option& option : options) {
      page += fmt::format("| `{}` | {} |\n", option_heading(option), option.help);
    }
    if (!help.examples.empty()) {
      page += fmt::format("\n```\n{}\n```\n", help.examples);
    }
  }
  return page + markdown_section("Exit status", "Status", kExitStatuses) +
         markdown_section("Environment", "Variable", kEnvironment);
}

}  // namespace memprof::cli
