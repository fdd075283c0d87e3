#pragma once

#include <cstdint>

#include "memprof/table/table.h"
#include "memprof/views/view.h"

namespace memprof::views {

// The verdict, and then what to change, largest gain first. Zero as the `limit` shows all.
table::Document make_advice(Query& query, Audience audience, std::uint64_t limit);

}  // namespace memprof::views
