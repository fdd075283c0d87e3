#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "memprof/access/profile.h"
#include "memprof/views/view.h"

// The conclusion that opens a report.
namespace memprof::views {

using access::WaitVerdict;

// What to say if a quarter or more of the command's CPU time was in the kernel, and its wait there
// is not known. `all` holds every tick.
std::optional<std::string> kernel_time_warning(const access::Profile& profile,
                                               const access::WaitSum& all);

// How to get more of the target's CPU time into a recording, as a sentence.
std::string_view remedy_for_shortness(const access::Profile& profile);

// Whether the wait is small, and so is the part of the run that could hide more.
bool rules_out_memory(const access::Profile& profile, const Filter& filter,
                      const access::WaitSum& all);

// `all` holds the ticks that pass the filter, and has at least one.
std::string wait_verdict(const access::Profile& profile, const Filter& filter,
                         const access::WaitSum& all);

// For a file with no ticks: where the latency of one event is. `levels` is grouped by `mem` alone.
std::string latency_verdict(const Grouped& levels, const Ranking& ranking,
                            const access::NamePool& names);

// How it was measured, and unless it is top's window where to read more, in one line of a screen.
std::string method_line(const access::Profile& profile);

}  // namespace memprof::views
