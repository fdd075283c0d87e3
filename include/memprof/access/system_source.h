#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace memprof::access {

// Whether a source file is the system's or a compiler's. A line in the program is of more use than
// one of these that was inlined there.
inline bool is_system_source(std::string_view path) {
  constexpr auto kFolders = std::to_array<std::string_view>(
      {"/usr/include/", "/include/c++/", "/lib/gcc/", "/lib/clang/", "/rustc/"});
  return std::ranges::any_of(kFolders, [&](std::string_view folder) {
    return path.find(folder) != std::string_view::npos;
  });
}

}  // namespace memprof::access
