#pragma once

#include <optional>
#include <string>

#include "memprof/symbols/binary.h"

namespace memprof::symbols {

enum class ServedFile { kDebugInfo, kExecutable };

struct FoundFile {
  std::optional<ElfFile> file;
  std::optional<DebugFault> fault;
};

// Asks the servers in DEBUGINFOD_URLS, which is memprof's only use of the network. The file is in
// libdebuginfod's cache, and has that build id.
FoundFile fetch_from_debuginfod(ServedFile kind, const std::string& build_id);

}  // namespace memprof::symbols
