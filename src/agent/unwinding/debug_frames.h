#pragma once

#include <cstdint>
#include <optional>

#include "loader/loaded_objects.h"
#include "memprof/unwind/frame_rule.h"

namespace memprof::agent {

// Code that is built with -g but without unwind tables has its rules in .debug_frame, which is not
// loaded. This copies that section from the object's own file, if it is there uncompressed.
// Nothing while another thread is at it.
std::optional<unwind::FrameRule> rule_from_debug_frame(const LoadedTables& object,
                                                       std::uintptr_t address);

}  // namespace memprof::agent
