#pragma once

#include <memory>
#include <span>
#include <string>

#include "memprof/access/wait.h"
#include "memprof/table/table.h"
#include "memprof/views/view.h"
#include "tables/row_parts.h"

namespace memprof::views {

// Of a cause's wait in JSON and CSV: "causes.ram".
std::string cause_key(std::size_t cause);
// The largest cause, and the next if it is a good part too: "RAM, TLB". Empty with no wait.
std::string cause_text(const access::WaitSum& wait);
// Titled "Wait", or "At most" if it is only a bound.
table::Column wait_column(access::Measure measure);
// If not, a column of causes would say nothing.
bool knows_a_cause(const access::WaitSum& wait);

// The columns and rows for a ranking from rank_by_wait. `names` must outlive the table.
table::Table wait_table(std::shared_ptr<const Grouped> grouped,
                        std::span<const access::EventTraits> tables, Ranking ranking,
                        const access::NamePool& names, access::Measure measure,
                        PathLimit call_paths, std::vector<KeyedColumn> last_columns);

}  // namespace memprof::views
