#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

struct Dwarf;  // libdw's

namespace memprof::symbols {

class SourceLines;

// The sole use of a binary's DWARF, for as long as this lives. What libdw gives out stays valid as
// long as the binary, but may be used only while one of these is held.
class DebugInfo {
 public:
  DebugInfo(std::unique_lock<std::mutex> lock, SourceLines* lines)
      : lock_(std::move(lock)), lines_(lines) {}

  // Null if there is no debug info. It is joined to its dwz supplement.
  Dwarf* dwarf() const;
  // The offset of the top entry of the unit that has the code at `address`.
  std::optional<std::uint64_t> unit_at(std::uint64_t address) const;

 private:
  std::unique_lock<std::mutex> lock_;
  SourceLines* lines_;
};

}  // namespace memprof::symbols
