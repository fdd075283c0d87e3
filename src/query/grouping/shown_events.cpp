#include "memprof/query/shown_events.h"

#include <algorithm>
#include <string_view>

namespace memprof::query {
namespace {

// "cpu_core/cycles/" and "cpu_atom/cycles/" are one event on two kinds of core.
bool same_but_for_core(const access::EventTraits& left, const access::EventTraits& right) {
  const auto terms = [](std::string_view name) {
    return name.substr(std::min(name.find('/'), name.size()));
  };
  if (left.direction || right.direction) {
    return left.direction == right.direction && left.ldlat_cycles == right.ldlat_cycles;
  }
  return left.name.starts_with("cpu_") && right.name.starts_with("cpu_") &&
         terms(left.name) == terms(right.name);
}

}  // namespace

bool holds_accesses(std::span<const access::EventTraits> tables, std::uint32_t table) {
  return table < tables.size() &&
         (!tables[table].is_tick || std::ranges::all_of(tables, &access::EventTraits::is_tick));
}

ShownEvents shown_events(std::span<const access::EventTraits> events, bool merge_hybrid) {
  ShownEvents result;
  for (const access::EventTraits& event : events) {
    const auto twin = !merge_hybrid ? result.tables.end()
                                    : std::ranges::find_if(result.tables, [&](const auto& table) {
                                        return same_but_for_core(table, event);
                                      });
    result.table_of_event.push_back(static_cast<std::uint32_t>(twin - result.tables.begin()));
    if (event.reported && twin == result.tables.end()) {
      result.tables.push_back(event);
    } else if (event.reported) {
      twin->name += " + " + event.name;
    }
  }
  return result;
}

}  // namespace memprof::query
