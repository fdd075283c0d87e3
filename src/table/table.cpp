#include "memprof/table/table.h"

#include <utility>

namespace memprof::table {

void Table::set_rows(std::vector<Row> rows) {
  row_count = rows.size();
  row_at = [all = std::move(rows)](std::size_t index) { return all[index]; };
}

}  // namespace memprof::table
