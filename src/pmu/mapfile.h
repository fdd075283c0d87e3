#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "memprof/host/cpu_identity.h"

namespace memprof::pmu {

// What mapfiles call the processor that is CPU number `cpu`: "GenuineIntel-6-8F-8", an arm64 MIDR
// or a Power PVR. Empty if it is not known.
std::string mapfile_id(const host::CpuIdentity& identity, std::uint32_t cpu);

// The folder of the first row that matches `id`. Throws Error, naming `file_name` and the line,
// for a broken row.
std::optional<std::string> mapped_folder(std::string_view mapfile, const std::string& file_name,
                                         const std::string& id);

}  // namespace memprof::pmu
