#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "memprof/symbols/locate.h"

// Finds and reads the source files that debug info names.
namespace memprof::symbols {

struct SourceText {
  std::string path;                // that it was read from
  std::vector<std::string> lines;  // untrusted bytes, without their ends
  FileTime modified;
  std::string why_not;  // if it could not be read: "it is not on this machine"
};

// By each of `paths`. A file is sought in `folders` under ever shorter ends of its path, and then
// where it was compiled. No file found in those folders stands for two paths.
std::map<std::string, SourceText> read_source_files(std::span<const std::string> paths,
                                                    std::span<const std::string> folders);

}  // namespace memprof::symbols
