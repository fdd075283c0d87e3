#include "option_values.h"

#include <charconv>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/base/text.h"

namespace memprof::cli {
namespace {

UsageError bad_value(std::string_view option, std::string_view text, std::string remedy) {
  return {fmt::format("{} cannot be '{}'", option, text), std::move(remedy)};
}

}  // namespace

std::uint64_t parse_number(std::string_view option, std::string_view text, std::uint64_t least,
                           std::uint64_t most) {
  const auto number = parse_unsigned(trim(text));
  if (!number || *number < least || *number > most) {
    throw bad_value(option, text,
                    most == std::numeric_limits<std::uint64_t>::max()
                        ? fmt::format("give a whole number, {} or more", least)
                        : fmt::format("give a whole number from {} to {}", least, most));
  }
  return *number;
}

double parse_percent(std::string_view option, std::string_view text, double most) {
  std::string_view number = trim(text);
  number.remove_suffix(number.ends_with('%') ? 1 : 0);
  double percent = -1;
  if (std::from_chars(number.begin(), number.end(), percent).ptr != number.end() ||
      !(percent >= 0) || percent > most) {
    throw UsageError(fmt::format("{} cannot be '{}'", option, text),
                     fmt::format("give a number from 0 to {}, such as 0.5", most));
  }
  return percent;
}

std::chrono::milliseconds parse_seconds(std::string_view option, std::string_view text,
                                        double least, double most) {
  const std::string_view number = trim(text);
  double seconds = -1;
  if (std::from_chars(number.begin(), number.end(), seconds).ptr != number.end() ||
      !(seconds >= least) || seconds > most) {
    throw bad_value(option, text, fmt::format("give seconds, from {} to {}", least, most));
  }
  return std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

std::vector<std::uint32_t> parse_task_ids(std::string_view option, std::string_view text) {
  const auto refusal = [&] { return bad_value(option, text, "give numeric ids, such as 412,977"); };
  std::vector<std::uint32_t> ids;
  for (const std::string_view piece : split(text, ',')) {
    const auto id = parse_unsigned(piece);
    if (!id || *id > std::numeric_limits<std::int32_t>::max()) {
      throw refusal();
    }
    ids.push_back(static_cast<std::uint32_t>(*id));
  }
  if (ids.empty()) {
    throw refusal();
  }
  return ids;
}

CpuList parse_cpus(std::string_view option, std::string_view text) {
  auto cpus = parse_cpu_list(text);
  if (!cpus || cpus->empty()) {
    throw bad_value(option, text, "give CPU numbers and ranges, such as 0-3,8");
  }
  return std::move(*cpus);
}

Option flag_option(std::string names, std::string help, bool& target) {
  return {std::move(names), "", std::move(help),
          [&target](const std::string& /*value*/) { target = true; }};
}

Option text_option(std::string names, std::string placeholder, std::string help,
                   std::string& target) {
  auto store = [&target, name = names.substr(0, names.find(','))](const std::string& value) {
    if (value.empty()) {
      throw UsageError(fmt::format("{} has an empty value", name), "give one, or leave it out");
    }
    target = value;
  };
  return {std::move(names), std::move(placeholder), std::move(help), std::move(store)};
}

}  // namespace memprof::cli
