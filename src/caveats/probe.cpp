#include "memprof/caveats/probe.h"

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/text.h"
#include "memprof/channel/names.h"

namespace memprof::caveats {
namespace {

constexpr std::size_t kEndingsNamed = 2;
constexpr std::uint64_t kNotableOneIn = 20;  // a smaller part of the bursts goes unmentioned
constexpr std::uint64_t kTimedBurstsPerColdOne = 10;  // any more cold ones are worth a warning
constexpr std::size_t kUnsampledPidsNamed = 4;

// Never "0%" for some, nor "100%" for less than all.
std::string burst_percent(std::uint64_t part, std::uint64_t whole) {
  const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  if (part != 0 && percent < 1) {
    return "<1%";
  }
  return fmt::format("{:.0f}%", part < whole ? std::min(percent, 99.0) : percent);
}

std::uint64_t bursts_ending(const perfdata::BurstCounts& bursts, std::string_view key) {
  const auto found = bursts.by_ending.find(std::string(key));
  return found != bursts.by_ending.end() ? found->second : 0;
}

std::uint64_t bursts_cut_short(const perfdata::BurstCounts& bursts) {
  return bursts.total() - bursts_ending(bursts, channel::kCompleteBurstKey);
}

bool is_notable(std::uint64_t count, const perfdata::BurstCounts& bursts) {
  return count != 0 && count >= bursts.total() / kNotableOneIn;
}

std::string_view unsampled_phrase(const std::string& key) {
  const auto* name = find_name(channel::kUnsampledReasonNames, key);
  return name != nullptr ? name->phrase : channel::kUnsampledReasonNames.back().phrase;
}

std::string pids_text(std::span<const std::uint32_t> pids) {
  const auto named = pids.first(std::min(pids.size(), kUnsampledPidsNamed));
  const std::size_t more = pids.size() - named.size();
  return fmt::format("pid{} {}{}", pids.size() == 1 ? "" : "s", fmt::join(named, ", "),
                     more == 0 ? "" : fmt::format(" and {} more", with_commas(more)));
}

std::string commonest_endings(const perfdata::BurstCounts& bursts) {
  std::vector<std::pair<std::uint64_t, std::string_view>> endings;
  for (const auto& [key, count] : bursts.by_ending) {
    if (const auto* name = find_name(channel::kBurstEndingNames, key);
        key != channel::kCompleteBurstKey && is_notable(count, bursts)) {
      endings.emplace_back(count, name != nullptr ? name->phrase : "for another reason");
    }
  }
  std::ranges::sort(endings, std::greater());
  endings.resize(std::min(endings.size(), kEndingsNamed));
  std::vector<std::string> parts;
  parts.reserve(endings.size());
  for (const auto& [count, phrase] : endings) {
    parts.push_back(fmt::format("{} {}", burst_percent(count, bursts.total()), phrase));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace

std::string bursts_clause(const perfdata::BurstCounts& bursts) {
  const std::uint64_t total = bursts.total();
  const std::uint64_t cut = bursts_cut_short(bursts);
  std::string clause = fmt::format("{} of {} {} cut short", burst_percent(cut, total),
                                   counted(total, "burst"), total == 1 ? "was" : "were");
  if (const std::string endings = commonest_endings(bursts); !endings.empty()) {
    clause += fmt::format(" ({})", endings);
  }
  if (is_notable(bursts.untimed, bursts)) {
    clause += fmt::format(", and {} timed no load (they were cut short, or followed another task)",
                          burst_percent(bursts.untimed, total));
  }
  return clause;
}

bool many_bursts_fell_short(const perfdata::BurstCounts& bursts) {
  return is_notable(bursts_cut_short(bursts), bursts) || is_notable(bursts.untimed, bursts);
}

std::optional<std::string> cold_bursts_clause(const perfdata::BurstCounts& bursts) {
  const std::uint64_t timed = bursts.total() - std::min(bursts.untimed, bursts.total());
  if (timed == 0 || bursts.cold <= timed / kTimedBurstsPerColdOne) {
    return std::nullopt;
  }
  return fmt::format(
      "{} of the timings came just after another task had the CPU, so waits for L3 are uncertain: "
      "record on a less busy machine",
      burst_percent(bursts.cold, timed));
}

std::optional<std::string> new_mappings_clause(const perfdata::BurstCounts& bursts) {
  std::vector<std::string> parts;
  if (const std::uint64_t cut = bursts_ending(bursts, channel::kNewMappingBurstKey); cut != 0) {
    parts.push_back(
        fmt::format("{} of the timings ended early", burst_percent(cut, bursts.total())));
  }
  if (bursts.unnamed_accesses != 0) {
    parts.push_back(counted(bursts.unnamed_accesses, "sample") + " had to be left out");
  }
  if (bursts.unnamed_ticks != 0) {
    parts.push_back(
        fmt::format("the code of {} has no name", counted(bursts.unnamed_ticks, "sample")));
  }
  if (parts.empty()) {
    return std::nullopt;
  }
  return fmt::format(
      "some new mappings could not be looked up in time, so {}; --backend timer has no such limit",
      fmt::join(parts, ", and "));
}

std::vector<std::string> agent_loss_clauses(const perfdata::BurstCounts& bursts) {
  // Any process may lose a few as it loads its libraries.
  constexpr std::uint64_t kFewestNotable = 3;
  constexpr std::uint64_t kUsualAccessesInBurst = 24;
  const std::uint64_t bursts_worth = bursts_ending(bursts, channel::kNewMappingBurstKey) +
                                     bursts.unnamed_accesses / kUsualAccessesInBurst +
                                     bursts.unnamed_ticks;
  std::vector<std::string> clauses;
  if (bursts_worth >= kFewestNotable && is_notable(bursts_worth, bursts)) {
    clauses.push_back(new_mappings_clause(bursts).value());
  }
  if (bursts.without_decoder != 0) {
    clauses.emplace_back(
        "the program could not load the Zydis library that memprof was built with, so loads in "
        "vector and floating-point code were not timed; install it where the program runs, or "
        "copy it beside libmemprof-agent.so");
  }
  return clauses;
}

std::vector<UnsampledClause> unsampled_clauses(const perfdata::ProbeNotes& notes,
                                               std::size_t most) {
  using Program = std::tuple<std::string, std::string, bool>;  // its name, reason and timer
  std::vector<Program> programs;                               // as they first ran
  std::map<Program, std::vector<std::uint32_t>> pids;
  for (const perfdata::UnsampledProcess& process : standing_entries(notes.unsampled)) {
    const auto [entry, is_new] =
        pids.try_emplace({process.program, process.reason, process.has_timer});
    if (is_new) {
      programs.push_back(entry->first);
    }
    entry->second.push_back(process.pid);
  }
  const std::span named = std::span(programs).first(std::min(programs.size(), most));
  std::vector<UnsampledClause> clauses;
  for (const Program& program : named) {
    const auto& [name, reason, has_timer] = program;
    clauses.push_back(
        {fmt::format("{} ({}) {}", name, pids_text(pids[program]), unsampled_phrase(reason)),
         has_timer});
  }
  if (const std::span rest = std::span(programs).subspan(named.size()); !rest.empty()) {
    clauses.push_back(
        {fmt::format("{}, which 'memprof report --format json' lists",
                     counted(rest.size(), "more program")),
         std::ranges::all_of(rest, [](const Program& each) { return std::get<bool>(each); })});
  }
  return clauses;
}

std::string levels_sentence(const std::optional<perfdata::LevelTimes>& times) {
  const std::string method = "Levels come from timed loads, in clock ticks";
  if (!times) {
    return method + ".";
  }
  std::vector<std::string> parts;
  std::uint64_t below = 0;
  for (const auto& [label, limit] : {std::pair("L1 or L2", times->l2_limit),
                                     {"L2 or L3", times->l2_or_l3_limit},
                                     {"L3", times->l3_limit},
                                     {"L3 or RAM", times->l3_or_ram_limit}}) {
    if (limit > below) {
      parts.push_back(fmt::format("{} to {}", label, with_commas(limit)));
      below = limit;
    }
  }
  return fmt::format("{} ({:.1f} per ns): {}, then RAM.", method,
                     static_cast<double>(times->ticks_per_microsecond) / 1000,
                     fmt::join(parts, ", "));
}

std::vector<table::Field> burst_fields(const perfdata::BurstCounts& bursts) {
  std::vector<table::Field> fields{{"bursts.total", bursts.total()},
                                   {"bursts.cut_short", bursts_cut_short(bursts)},
                                   {"bursts.untimed", bursts.untimed},
                                   {"bursts.cold", bursts.cold},
                                   {"bursts.without_decoder", bursts.without_decoder},
                                   {"bursts.unnamed_accesses", bursts.unnamed_accesses},
                                   {"bursts.unnamed_ticks", bursts.unnamed_ticks}};
  for (const auto& [ending, count] : bursts.by_ending) {
    fields.push_back({"burst_endings." + ending, count});
  }
  return fields;
}

std::vector<table::Field> threshold_fields(const perfdata::LevelTimes& times) {
  return {{"thresholds.l1_or_l2", times.l2_limit},
          {"thresholds.l2_or_l3", times.l2_or_l3_limit},
          {"thresholds.l3", times.l3_limit},
          {"thresholds.l3_or_ram", times.l3_or_ram_limit},
          {"thresholds.ram", times.ram_limit},
          {"ticks_per_microsecond", times.ticks_per_microsecond}};
}

std::vector<table::Field> unsampled_fields(const perfdata::ProbeNotes& notes) {
  std::map<std::uint32_t, std::string> by_pid;
  for (const perfdata::UnsampledProcess& process : standing_entries(notes.unsampled)) {
    std::string& text = by_pid[process.pid];
    text += fmt::format("{}{} {}", text.empty() ? "" : "; ", process.program,
                        unsampled_phrase(process.reason));
  }
  std::vector<table::Field> fields;
  fields.reserve(by_pid.size());
  for (auto& [pid, text] : by_pid) {
    fields.push_back({fmt::format("unsampled.{}", pid), std::move(text)});
  }
  return fields;
}

}  // namespace memprof::caveats
