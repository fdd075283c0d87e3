#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/perfdata/probe_notes.h"
#include "memprof/table/table.h"

// What reports, and the summary of `record`, say of the probe backend and of the agent's reach.
namespace memprof::caveats {

// Whether enough were cut short, or timed nothing, for `record` to say so.
bool many_bursts_fell_short(const perfdata::BurstCounts& bursts);

// These have no capital letter of their own, and no final full stop.

// "12% of 250 bursts were cut short (...)". There must be a burst.
std::string bursts_clause(const perfdata::BurstCounts& bursts);
// Nothing unless enough bursts met cold caches to skew the levels.
std::optional<std::string> cold_bursts_clause(const perfdata::BurstCounts& bursts);
// What was left out or left unnamed because its mapping was too new. Nothing if none was.
std::optional<std::string> new_mappings_clause(const perfdata::BurstCounts& bursts);
// The agent's own losses that can change the answer: the above if it is large, and a missing Zydis.
std::vector<std::string> agent_loss_clauses(const perfdata::BurstCounts& bursts);

// A program that ran without the agent.
struct UnsampledClause {
  std::string text;  // "/bin/x (pid 12) is statically linked"
  bool has_timer = false;

  // What that means for a recording by the probe.
  std::string_view caveat_id() const {
    return has_timer ? "timer_only_programs" : "unsampled_programs";
  }
  std::string under_probe() const {
    return (has_timer ? "left to the timer, with no levels or heap names: " : "not sampled: ") +
           text;
  }
};
// Past `most`, the last one counts the rest.
std::vector<UnsampledClause> unsampled_clauses(const perfdata::ProbeNotes& notes, std::size_t most);

// How a load's time becomes its level.
std::string levels_sentence(const std::optional<perfdata::LevelTimes>& times);

// For JSON.
std::vector<table::Field> burst_fields(const perfdata::BurstCounts& bursts);
std::vector<table::Field> threshold_fields(const perfdata::LevelTimes& times);
std::vector<table::Field> unsampled_fields(const perfdata::ProbeNotes& notes);

}  // namespace memprof::caveats
