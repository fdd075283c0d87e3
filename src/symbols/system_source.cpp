#include "memprof/symbols/system_source.h"

#include <algorithm>
#include <array>
#include <span>

namespace memprof::symbols {
namespace {

bool starts_with_any(std::string_view text, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

// By its mangled name: std, with its abbreviations, and Rust's alloc, core and std.
bool is_library_function(std::string_view name) {
  constexpr auto kScopes = std::to_array<std::string_view>(
      {"St", "Sa", "Sb", "Ss", "Si", "So", "Sd", "9__gnu_cxx", "10__cxxabiv1"});
  constexpr auto kRust = std::to_array<std::string_view>(
      {"_ZN5alloc", "_ZN4core", "_ZN3std", "_ZN9hashbrown", "__rust_", "__rdl_"});
  // In Rust's v0 names the defining crate comes first, as "Cs", a hash, "_" and its name.
  if (name.starts_with("_R")) {
    constexpr auto kCrates = std::to_array<std::string_view>(
        {"_5alloc", "_4core", "_3std", "_9hashbrown", "_7___rustc"});
    const std::size_t crate = name.find('_', name.find("Cs"));
    return crate != std::string_view::npos && starts_with_any(name.substr(crate), kCrates);
  }
  const bool is_rust = name.starts_with("__r") || name.find("17h") != std::string_view::npos;
  if (is_rust && starts_with_any(name, kRust)) {
    return true;
  }
  const std::size_t scope = name.find_first_not_of("ZNKVRO", 1);
  return name.starts_with("_Z") && scope != std::string_view::npos &&
         starts_with_any(name.substr(scope), kScopes);
}

}  // namespace

bool is_system_source(std::string_view path) {
  constexpr auto kFolders = std::to_array<std::string_view>(
      {"/usr/include/", "/include/c++/", "/lib/gcc/", "/lib/clang/", "/rustc/", "/rust/deps/",
       "/lib/rustlib/", "/usr/lib/go-", "/usr/lib/go/", "/usr/lib/golang/", "/usr/local/go/src/"});
  return std::ranges::any_of(kFolders, [&](std::string_view folder) {
    return path.find(folder) != std::string_view::npos;
  });
}

bool is_system_frame(const SourceFrame& frame) {
  return is_library_function(frame.function) || is_system_source(frame.file);
}

bool is_runtime_library(std::string_view file_name) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"libc.so", "libc-2.", "ld-", "ld.so", "ld64.so", "libm.so", "libdl.so", "libpthread",
       "libstdc++", "libc++", "libgcc_s", "libgfortran", "libstd-", "libjemalloc", "libtcmalloc",
       "libmimalloc", "libtbbmalloc", "libmemprof-agent"});
  return starts_with_any(file_name, kPrefixes) && file_name.find(".so") != std::string_view::npos;
}

}  // namespace memprof::symbols
