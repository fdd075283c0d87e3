#include "memprof/table/table.h"

#include <utility>

#include <fmt/core.h>

namespace memprof::table {

std::string duration_text(std::uint64_t nanoseconds) {
  if (nanoseconds == 0) {
    return "0";
  }
  const double milliseconds = static_cast<double>(nanoseconds) / 1e6;
  if (milliseconds < 0.05) {
    return "<0.1 ms";
  }
  if (milliseconds < 999.5) {
    return fmt::format("{:.{}f} ms", milliseconds, milliseconds < 9.95 ? 1 : 0);
  }
  return fmt::format("{:.{}f} s", milliseconds / 1000, milliseconds < 99'995 ? 2 : 0);
}

void Table::set_rows(std::vector<Row> rows) {
  row_count = rows.size();
  row_at = [all = std::move(rows)](std::size_t index) { return all[index]; };
}

}  // namespace memprof::table
