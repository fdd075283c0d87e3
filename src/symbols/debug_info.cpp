#include "memprof/symbols/debug_info.h"

#include "source_lines.h"

namespace memprof::symbols {

Dwarf* DebugInfo::dwarf() const { return lines_ != nullptr ? lines_->dwarf() : nullptr; }

std::optional<std::uint64_t> DebugInfo::unit_at(std::uint64_t address) const {
  return lines_ != nullptr ? lines_->unit_at(address) : std::nullopt;
}

}  // namespace memprof::symbols
