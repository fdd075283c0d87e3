#pragma once

#include <linux/futex.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string_view>

#include "memprof/channel/layout.h"
#include "memprof/channel/ring_writer.h"
#include "memprof/freestanding/hash.h"
#include "memprof/freestanding/system_call.h"
#include "memprof/freestanding/text.h"

// The agent sees only the system calls that go through libc, so it stays out of a process whose own
// code makes certain others. To find those takes a disassembler and time. So an agent asks the
// recorder about each file that its process loads, and the answer is kept where all agents see it.
//
// The agent first looks for the file's key in Header::scan_results. If it is not there, the agent
// claims a ScanRequest, fills it in, signals `scans_requested` and sleeps on `scans_finished`. The
// recorder frees the request, scans the file, stores the result and signals every sleeper. It
// also holds the file open, since a library may be unlinked as soon as it has been loaded.
namespace memprof::channel {

// The agent hooks these, or is one of them. liburing maps only its own rings, which do no harm.
inline bool is_exempt_from_scan(std::string_view path) {
  constexpr std::array<std::string_view, 7> kNames{"libc.so.",         "ld-linux",  "linux-vdso.",
                                                   "libpthread.so.",   "librt.so.", "liburing.so.",
                                                   "libmemprof-agent."};
  path = freestanding::base_name(path);
  return std::ranges::any_of(kNames, [&](std::string_view name) { return path.starts_with(name); });
}

// A library that wraps one of these is hazardous too. The agent does their work itself, or calls
// them for others, so the wrapper would not get the calls that it gets without the agent.
inline constexpr auto kFunctionsNotToWrap = std::to_array<std::string_view>(
    {"execl",        "execle",      "execlp",      "execv",         "execve",    "execvp",
     "execvpe",      "posix_spawn", "system",      "popen",         "pclose",    "sigaction",
     "__sigaction",  "signal",      "sysv_signal", "__sysv_signal", "sigset",    "sigignore",
     "siginterrupt", "sigaltstack", "getrlimit",   "getrlimit64",   "setrlimit", "setrlimit64",
     "prlimit",      "prlimit64",   "mlockall"});

// Even, and never zero.
inline std::uint64_t file_key(const struct stat& status) {
  std::uint64_t key = 0;
  for (const std::uint64_t word : {std::uint64_t{status.st_dev}, std::uint64_t{status.st_ino},
                                   static_cast<std::uint64_t>(status.st_size),
                                   static_cast<std::uint64_t>(status.st_mtim.tv_sec),
                                   static_cast<std::uint64_t>(status.st_mtim.tv_nsec)}) {
    key = freestanding::mix_hash(key, word);
  }
  return key << 2 | 2;
}

// Where the result is, or is to go.
inline std::atomic_ref<std::uint64_t> scan_result_slot(Header& header, std::uint64_t key) {
  constexpr std::size_t kMostSteps = 16;
  for (std::size_t step = 0;; ++step) {
    const std::atomic_ref place(
        header.scan_results[((key >> 32) + step) % header.scan_results.size()]);
    if (const std::uint64_t word = place.load();
        word == 0 || word / 2 == key / 2 || step == kMostSteps) {
      return place;
    }
  }
}

// False if every place is taken.
inline bool post_scan_request(Header& header, std::uint32_t pid, std::uint64_t key,
                              std::string_view path) {
  for (ScanRequest& request : header.scan_requests) {
    const std::atomic_ref state(request.state);
    if (std::uint32_t free = ScanRequest::kFree;
        state.compare_exchange_strong(free, ScanRequest::kBeingWritten)) {
      request.pid = pid;
      request.key = key;
      freestanding::copy_text(path, request.path);
      state.store(ScanRequest::kAsked);
      signal_counter(header.scans_requested);
      return true;
    }
  }
  return false;
}

// Whether the file makes hazardous system calls. Empty if the recorder is gone or stopped.
inline std::optional<bool> request_scan(Header& header, std::uint32_t pid, std::uint64_t key,
                                        std::string_view path) {
  constexpr timespec kSlice{.tv_nsec = 50'000'000};
  constexpr int kMostSlices = 20 * RingWriter::kPatienceSeconds;
  bool is_posted = false;
  for (int slices = 0; slices < kMostSlices && recorder_lives(header);) {
    const std::uint32_t answered = std::atomic_ref(header.scans_finished).load();
    if (const std::uint64_t word = scan_result_slot(header, key).load(); word / 2 == key / 2) {
      return word != key;
    }
    is_posted = is_posted || post_scan_request(header, pid, key, path);
    const long woken =
        system_call(SYS_futex, &header.scans_finished, FUTEX_WAIT, answered, &kSlice);
    slices += woken == 0 || woken == -EAGAIN ? 0 : 1;
  }
  return std::nullopt;
}

}  // namespace memprof::channel
