#pragma once

#include <cstdint>

namespace memprof::host {

// Raises this process's soft limit on open descriptors to its hard limit, and gives the result.
// Start any ChildProcess first: a program that uses select() relies on the lower limit.
std::uint64_t raise_descriptor_limit();

}  // namespace memprof::host
