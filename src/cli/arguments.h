#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memprof/cli/command.h"

namespace memprof::cli {

struct ParsedArguments {
  std::vector<std::string> operands;
  std::optional<std::string> help;  // if it was asked for; no option is then applied
};

// Applies the command's options. Throws UsageError.
ParsedArguments parse_arguments(Command& command, std::span<const std::string> arguments);

}  // namespace memprof::cli
