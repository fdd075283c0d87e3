#pragma once

#include <string_view>

#include "memprof/symbols/binary.h"

// Tells the code of the system, a compiler or a standard library from the user's own.
namespace memprof::symbols {

// Whether a source file is the system's or a compiler's. A line in the program is of more use than
// one of these that was inlined there.
bool is_system_source(std::string_view path);
// By its file, or by its function's name while that is still mangled.
bool is_system_frame(const SourceFrame& frame);
// By its file's name, without the folders: libc, a language's runtime or an allocator.
bool is_runtime_library(std::string_view file_name);

}  // namespace memprof::symbols
