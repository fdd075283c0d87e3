#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "memprof/base/error.h"
#include "memprof/pmu/event.h"

namespace memprof::pmu {

inline std::vector<ResolvedEvent> resolve_text(const Catalog& catalog, std::string_view text) {
  return resolve_event(catalog, parse_event_list(text).at(0).at(0));
}

// "cause; remedy" of the Error that `action` throws, and empty if it throws none.
template <typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return std::string(error.what()) + "; " + error.remedy();
  }
  return "";
}

inline std::string error_resolving(const Catalog& catalog, std::string_view text) {
  return error_of([&] { resolve_text(catalog, text); });
}

}  // namespace memprof::pmu
