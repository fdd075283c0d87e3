#pragma once

#include <string>
#include <string_view>

namespace memprof::symbols {

// A C++, Rust or gfortran name as its author wrote it, keeping a suffix such as @plt. Any other
// name comes back unchanged, as does one that would take unreasonable time or space to expand.
std::string demangle(std::string_view name);

}  // namespace memprof::symbols
