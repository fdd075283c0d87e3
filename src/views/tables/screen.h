#pragma once

#include <span>
#include <string>

#include "memprof/table/table.h"
#include "tables/event_reports.h"

namespace memprof::views {

// The default screen: the verdict, the warnings, the top rows, and how it was measured. Unless
// `has_own_limit`, it takes at most 25 lines at 80 columns, with the `warnings` that will go to
// standard error if those are short.
table::Document default_screen(const access::Profile& profile, EventReports reports,
                               std::span<const std::string> warnings, bool has_own_limit);

}  // namespace memprof::views
