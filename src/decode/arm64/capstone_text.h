#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "memprof/base/bytes.h"

namespace memprof::decode::arm64 {

// Any instruction that Capstone knows. That leaves out the newer loads, stores and atomics.
std::optional<std::string> capstone_text(Bytes word, std::uint64_t address);

}  // namespace memprof::decode::arm64
