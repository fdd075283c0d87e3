#pragma once

#include <cstdint>
#include <string>

#include "collecting/activity.h"
#include "collecting/tick_places.h"
#include "memprof/views/c2c/contention.h"

namespace memprof::c2c {

// What a judgement needs and the recording does not have.
enum class Lack : std::uint8_t { kNothing, kStores, kTimes };

// What is known of the whole run, against which each line is judged.
struct RunSummary {
  Contention totals;  // all but the lines
  Lack lack = Lack::kNothing;
  Activity activity;
  TickPlaces ticks;  // only of a recording that has nothing else
};

// The cause and the remedy, to follow a colon.
std::string unplaced_writes_text(const Contention& totals);

// The query's next pass fills in the summary, which must last until then.
void summarize_run(query::Query& query, std::uint32_t line_size, RunSummary& summary);

}  // namespace memprof::c2c
