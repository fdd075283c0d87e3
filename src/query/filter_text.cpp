#include "memprof/query/filter_text.h"

#include <fmt/format.h>

namespace memprof::query {
namespace {

std::string time_range_text(const TimeRange& time) {
  const auto moment = [&](std::uint64_t value) {
    return time.relative ? fmt::format("{}%", static_cast<double>(value) / 1e4)
                         : fmt::format("{} s", static_cast<double>(value) / 1e9);
  };
  const bool is_open = time.range.last == timeline::Range().last;
  return fmt::format("{} to {}", moment(time.range.first),
                     is_open ? "the end" : moment(time.range.last));
}

}  // namespace

std::vector<std::string> filter_sentences(const Filter& filter) {
  std::vector<std::string> parts;
  if (filter.types != abi::AccessTypes::kBoth) {
    parts.emplace_back(filter.types == abi::AccessTypes::kLoads ? "loads" : "stores");
  }
  const auto add = [&](std::string_view what, const auto& list) {
    if (!list.empty()) {
      parts.push_back(fmt::format("{} {}", what, fmt::join(list, ", ")));
    }
  };
  add("process", filter.pids);
  add("thread", filter.tids);
  add("CPU", filter.cpus);
  add("threads named", filter.comms);
  add("code in", filter.dsos);
  add("code in", filter.symbols);
  std::vector<std::string> times;
  times.reserve(filter.times.size());
  for (const TimeRange& time : filter.times) {
    times.push_back(time_range_text(time));
  }
  add("the time from", times);
  if (parts.empty()) {
    return {};
  }
  return {fmt::format("The filters keep only: {}.", fmt::join(parts, "; "))};
}

}  // namespace memprof::query
