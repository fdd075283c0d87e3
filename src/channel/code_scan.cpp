#include "memprof/channel/code_scan.h"

#include <fcntl.h>

#include <cstring>
#include <string>

#include <fmt/core.h>

#include "memprof/base/draft_file.h"

namespace memprof::channel {
namespace {

// The path comes from another process. It is not opened for reading until it is known to be the
// file that was meant, and no device or pipe.
Descriptor open_if_meant(const std::string& path, std::uint64_t key) {
  const Descriptor place(::open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  if (!place || ::fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      file_key(status) != key) {
    return {};
  }
  return Descriptor(::open(descriptor_path(place.get()).c_str(), O_RDONLY | O_CLOEXEC));
}

bool scan(const ScanRequest& request, FileScanner is_hazardous) {
  const std::string path(request.path.data(), ::strnlen(request.path.data(), request.path.size()));
  const std::string through_process =
      path.empty() ? "exe" : (path.starts_with('/') ? "root" : "cwd/") + path;
  Descriptor file =
      open_if_meant(fmt::format("/proc/{}/{}", request.pid, through_process), request.key);
  if (!file) {
    file = open_if_meant(path, request.key);
  }
  return file && is_hazardous != nullptr && is_hazardous(file.get());
}

}  // namespace

void answer_scan_requests(Header& header, FileScanner is_hazardous) {
  for (ScanRequest& shared : header.scan_requests) {
    if (const std::atomic_ref state(shared.state); state.load() == ScanRequest::kAsked) {
      const ScanRequest request = shared;
      state.store(ScanRequest::kFree);
      const std::uint64_t result = request.key + (scan(request, is_hazardous) ? 1 : 0);
      scan_result_slot(header, request.key).store(result);
      signal_counter(header.scans_finished);
    }
  }
}

}  // namespace memprof::channel
