#include <cstdlib>

#include "memprof/symbols/locate.h"
#include "regular_file.h"

namespace memprof::symbols {

std::string default_kept_binaries() {
  if (const char* folder = std::getenv("XDG_CACHE_HOME"); folder != nullptr && *folder == '/') {
    return under(folder, "memprof");
  }
  const char* home = std::getenv("HOME");
  return home != nullptr ? under(home, ".cache/memprof") : "";
}

// A recording may cut or pad an id, but never its first eight bytes.
std::string kept_binary_path(const std::string& folder, const std::string& build_id) {
  return under(folder, build_id.substr(0, 16));
}

std::string default_perf_cache() {
  if (const char* folder = std::getenv("PERF_BUILDID_DIR")) {
    return folder;
  }
  const char* home = std::getenv("HOME");
  return home != nullptr ? under(home, ".debug") : "";
}

}  // namespace memprof::symbols
