#pragma once

#include <optional>

#include "memprof/channel/records.h"

namespace memprof::agent {

// Looks in the program, and the libraries that have been loaded since the last call, for calls that
// the agent must not miss and would (channel/code_scan.h, rebinding.h). It takes the loader's lock.
std::optional<channel::UnsampledReason> examine_new_code();

}  // namespace memprof::agent
