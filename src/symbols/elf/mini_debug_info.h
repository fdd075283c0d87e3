#pragma once

#include <optional>

#include "memprof/symbols/binary.h"

namespace memprof::symbols {

// The ELF file in .gnu_debugdata, which has the function symbols that stripping took from `image`.
// Nothing if there is no such section, or if it cannot be read, which sets `fault`.
std::optional<ElfFile> read_mini_debug_info(const ElfFile& image, std::optional<DebugFault>& fault);

}  // namespace memprof::symbols
