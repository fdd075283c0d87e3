#pragma once

#include <string_view>

#include "control_flow.h"

// What the C and C++ runtimes' functions do, by their symbols.
namespace memprof::types {

CallHabit habit_of_symbol(std::string_view symbol);

inline bool is_single_new(std::string_view symbol) { return symbol.starts_with("_Znw"); }
inline bool is_array_new(std::string_view symbol) { return symbol.starts_with("_Zna"); }
inline bool maps_memory(std::string_view symbol) {
  return symbol.starts_with("mmap") || symbol == "mremap";
}

}  // namespace memprof::types
