#pragma once

#include <span>
#include <string_view>

namespace memprof::pmu {

struct BuiltInFile {
  std::string_view path;  // relative to pmu-events/
  std::string_view text;
};

// The build generates this function from the files of pmu-events/.
std::span<const BuiltInFile> built_in_files();

}  // namespace memprof::pmu
