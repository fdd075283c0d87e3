#pragma once

#include <span>
#include <string>

#include "memprof/counting/count.h"
#include "memprof/table/table.h"

namespace memprof::counting {

// What `stat` prints. `subject` completes "Counts for ...".
table::Document count_document(std::span<const Count> counts, const std::string& subject,
                               double elapsed_seconds);

}  // namespace memprof::counting
