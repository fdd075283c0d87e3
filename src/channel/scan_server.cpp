#include "scan_server.h"

#include <fcntl.h>

#include <cstring>
#include <string>

#include <fmt/core.h>

#include "masked_thread.h"
#include "memprof/base/draft_file.h"
#include "memprof/channel/code_scan.h"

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

}  // namespace

ScanServer::ScanServer(Header& header, FileScanner is_hazardous)
    : header_(header),
      is_hazardous_(is_hazardous),
      thread_(start_masked_thread([this] { serve(); })) {}

ScanServer::~ScanServer() {
  stopping_ = true;
  std::atomic_ref(header_.scans_requested).fetch_add(1);
  system_call(SYS_futex, &header_.scans_requested, FUTEX_WAKE, INT32_MAX);
  thread_.join();
}

void ScanServer::serve() {
  // Others can write to the word, so no wake-up is relied on to end this thread.
  constexpr timespec kLongestSleep{.tv_sec = 1};
  for (std::uint32_t made = 0; !stopping_;) {
    system_call(SYS_futex, &header_.scans_requested, FUTEX_WAIT, made, &kLongestSleep);
    made = std::atomic_ref(header_.scans_requested).load();
    for (ScanRequest& shared : header_.scan_requests) {
      if (const std::atomic_ref state(shared.state); state.load() == ScanRequest::kAsked) {
        const ScanRequest request = shared;
        state.store(ScanRequest::kFree);
        answer(request);
      }
    }
  }
}

void ScanServer::answer(const ScanRequest& request) {
  const std::string path(request.path.data(), ::strnlen(request.path.data(), request.path.size()));
  const std::string through_process =
      path.empty() ? "exe" : (path.starts_with('/') ? "root" : "cwd/") + path;
  Descriptor file =
      open_if_meant(fmt::format("/proc/{}/{}", request.pid, through_process), request.key);
  if (!file) {
    file = open_if_meant(path, request.key);
  }
  const bool is_hazardous = file && is_hazardous_ != nullptr && is_hazardous_(file.get());
  scan_result_slot(header_, request.key).store(request.key + (is_hazardous ? 1 : 0));
  std::atomic_ref(header_.scans_finished).fetch_add(1);
  system_call(SYS_futex, &header_.scans_finished, FUTEX_WAKE, INT32_MAX);
}

}  // namespace memprof::channel
