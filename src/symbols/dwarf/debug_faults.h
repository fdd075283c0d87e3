#pragma once

#include <string>
#include <string_view>

#include "memprof/symbols/binary.h"
#include "regular_file.h"

// The reasons that several readers of debug info have in common.
namespace memprof::symbols {

inline constexpr const char* kRestoreRemedy = "build or install it again";

inline DebugFault damaged_section(const ElfFile& file, std::string_view section) {
  if (!file.descriptor()) {
    return {file.path(), "the file changed while it was being read", "run the command again"};
  }
  return {file.path(), "its section " + std::string(section) + " is damaged", kRestoreRemedy};
}

// Of a file that exists, after ElfFile::open() has failed.
inline DebugFault unopened_file(const std::string& path) {
  if (const auto why = why_unreadable(path)) {
    return {path, *why, "make it a file that you can read"};
  }
  return {path, "it is not a little-endian ELF file", kRestoreRemedy};
}

inline DebugFault from_another_build(const ElfFile& file) {
  return {file.path(), "it is from another build",
          "restore the one that was built with the binary, or build and record again"};
}

inline DebugFault too_large(const ElfFile& file) {
  return {file.path(), "it would expand to far more than any sound file of its size does",
          kRestoreRemedy};
}

}  // namespace memprof::symbols
