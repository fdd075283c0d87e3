#include "examiner.h"

#include <fcntl.h>

#include <cstring>
#include <string>

#include <fmt/core.h>

#include "memprof/base/draft_file.h"
#include "memprof/channel/inquiry.h"
#include "quiet_thread.h"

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

Examiner::Examiner(Header& header, FileJudge is_hazardous)
    : header_(header),
      is_hazardous_(is_hazardous),
      thread_(start_quiet_thread([this] { serve(); })) {}

Examiner::~Examiner() {
  stopping_ = true;
  std::atomic_ref(header_.inquiries_made).fetch_add(1);
  system_call(SYS_futex, &header_.inquiries_made, FUTEX_WAKE, INT32_MAX);
  thread_.join();
}

void Examiner::serve() {
  // Others can write to the word, so no wake-up is relied on to end this thread.
  constexpr timespec kLongestSleep{.tv_sec = 1};
  for (std::uint32_t made = 0; !stopping_;) {
    system_call(SYS_futex, &header_.inquiries_made, FUTEX_WAIT, made, &kLongestSleep);
    made = std::atomic_ref(header_.inquiries_made).load();
    for (Inquiry& shared : header_.inquiries) {
      if (const std::atomic_ref state(shared.state); state.load() == Inquiry::kAsked) {
        const Inquiry inquiry = shared;
        state.store(Inquiry::kFree);
        answer(inquiry);
      }
    }
  }
}

void Examiner::answer(const Inquiry& inquiry) {
  const std::string path(inquiry.path.data(), ::strnlen(inquiry.path.data(), inquiry.path.size()));
  const std::string through_process =
      path.empty() ? "exe" : (path.starts_with('/') ? "root" : "cwd/") + path;
  Descriptor file =
      open_if_meant(fmt::format("/proc/{}/{}", inquiry.pid, through_process), inquiry.key);
  if (!file) {
    file = open_if_meant(path, inquiry.key);
  }
  const bool is_hazardous = file && is_hazardous_ != nullptr && is_hazardous_(file.get());
  verdict_place(header_, inquiry.key).store(inquiry.key + (is_hazardous ? 1 : 0));
  std::atomic_ref(header_.inquiries_answered).fetch_add(1);
  system_call(SYS_futex, &header_.inquiries_answered, FUTEX_WAKE, INT32_MAX);
}

}  // namespace memprof::channel
