#include "memprof/channel/shared_segment.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/draft_file.h"
#include "memprof/base/error.h"
#include "memprof/base/invariant.h"
#include "memprof/base/standard_streams.h"
#include "memprof/channel/attach.h"
#include "memprof/channel/code_scan.h"
#include "threads.h"

namespace memprof::channel {
namespace {

constexpr std::uint64_t kLargestPage = 64 << 10;

Error sharing_error(int error_number) {
  return {"cannot share memory with the program: " + errno_text(error_number),
          "check free memory and ulimit, or pass --no-inject"};
}

void check_sharing(bool succeeded) {
  if (!succeeded) {
    throw sharing_error(errno);
  }
}

std::string random_digits(std::size_t count) {
  std::string digits(count, '\0');
  check_sharing(::getrandom(digits.data(), count, 0) == static_cast<ssize_t>(count));
  for (char& digit : digits) {
    digit = "0123456789abcdef"[digit & 15];
  }
  return digits;
}

Geometry lay_out(const std::array<PoolSize, kPoolCount>& sizes) {
  Geometry geometry;
  std::uint64_t offset = sizeof(Header);
  for (std::size_t pool = 0; pool < kPoolCount; ++pool) {
    invariant(std::has_single_bit(sizes[pool].ring_bytes));
    geometry.pools[pool] = {.rings = sizes[pool].rings,
                            .ring_bytes = sizes[pool].ring_bytes,
                            .controls_offset = offset};
    offset += sizes[pool].rings * sizeof(RingControl);
  }
  offset = round_up(offset, kLargestPage);
  for (PoolGeometry& pool : geometry.pools) {
    pool.data_offset = offset;
    offset += pool.rings * pool.ring_bytes;
  }
  geometry.total_bytes = offset;
  return geometry;
}

Descriptor create_sealed_file(const std::string& name, std::uint64_t bytes, bool allocate_now) {
  // Growing it past this limit would raise SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) {
    throw sharing_error(EFBIG);
  }
  Descriptor file = above_standard_streams(
      Descriptor(::memfd_create(name.c_str(), MFD_ALLOW_SEALING | MFD_CLOEXEC)).get());
  const auto size = static_cast<off_t>(bytes);
  check_sharing(file && ::fchmod(file.get(), S_IRUSR | S_IWUSR) == 0 &&
                ::ftruncate(file.get(), size) == 0 &&
                (!allocate_now || ::fallocate(file.get(), 0, 0, size) == 0) &&
                ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0);
  return file;
}

Descriptor create_eventfd() {
  Descriptor event =
      above_standard_streams(Descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)).get());
  check_sharing(static_cast<bool>(event));
  return event;
}

bool has_died(Owner owner) {
  const long result = system_call(SYS_tgkill, owner.pid, owner.tid, 0);
  return result == -ESRCH || result == -EINVAL;
}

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

// Where in a process's folder of procfs the file is that it knows by `path`.
std::string through_process(const std::string& path) {
  for (const std::string_view folder : {"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"}) {
    if (path.starts_with(folder)) {
      return "fd/" + path.substr(folder.size());
    }
  }
  return path.empty() ? "exe" : (path.starts_with('/') ? "root" : "cwd/") + path;
}

bool scan(const ScanRequest& request, const FileScanner& is_hazardous) {
  const std::string path(request.path.data(), ::strnlen(request.path.data(), request.path.size()));
  Descriptor file =
      open_if_meant(fmt::format("/proc/{}/{}", request.pid, through_process(path)), request.key);
  if (!file) {
    file = open_if_meant(path, request.key);
  }
  return file && is_hazardous != nullptr && is_hazardous(file.get());
}

// The recorder's side of code_scan.h.
void answer_scan_requests(Header& header, const FileScanner& is_hazardous) {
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

}  // namespace

void RingView::wake_writer() const {
  // The tail was stored before this, and the writer sets the flag before it looks at the tail.
  if (std::atomic_ref(control->waiting).exchange(0) != 0) {
    system_call(SYS_futex, &control->waiting, FUTEX_WAKE, INT32_MAX);
  }
}

void SharedSegment::Unmap::operator()(std::byte* start) const { ::munmap(start, size); }

SharedSegment::SharedSegment(const SegmentOptions& options, FileScanner is_hazardous)
    : identity_{.pid_namespace = own_pid_namespace(),
                .network_namespace = own_network_namespace(),
                .time_namespace = own_time_namespace(),
                .boot_date_ns = own_boot_date_ns(),
                .geometry = lay_out(options.pools)},
      wake_(create_eventfd()),
      notice_(create_eventfd()) {
  const std::string name = random_digits(kNameLength);
  const std::string full_name = std::string(kNamePrefix) + name;
  const std::string secret = random_digits(kSecretLength);
  const std::string cookie = random_digits(identity_.cookie.size());
  std::ranges::copy(cookie, identity_.cookie.begin());

  const std::uint64_t bytes = identity_.geometry.total_bytes;
  file_ = create_sealed_file(full_name, bytes, options.allocate_now);
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  check_sharing(start != MAP_FAILED);
  memory_ = {static_cast<std::byte*>(start), Unmap{bytes}};
  address_ = fmt::format("{}:{}:{}:{}:{}", ::getpid(), file_.get(), name, secret, cookie);

  auto* const shared = static_cast<Header*>(start);
  shared->identity = identity_;
  shared->settings = options.settings;
  for (std::size_t pool = 0; pool < kPoolCount; ++pool) {
    const PoolGeometry& geometry = identity_.geometry.pools[pool];
    auto* controls = reinterpret_cast<RingControl*>(memory_.get() + geometry.controls_offset);
    for (std::uint64_t index = 0; index < geometry.rings; ++index) {
      const std::byte* data = memory_.get() + geometry.data_offset + index * geometry.ring_bytes;
      rings_[pool].push_back({.control = controls + index, .data = {data, geometry.ring_bytes}});
    }
  }
  listener_ = std::make_unique<SocketListener>(full_name, secret, file_.get(), channel());
  scan_server_ = std::make_unique<CounterWatcher>(
      shared->scans_requested,
      [shared, scanner = std::move(is_hazardous)] { answer_scan_requests(*shared, scanner); });
  notice_relay_ = std::make_unique<CounterWatcher>(shared->notices,
                                                   [this] { ::eventfd_write(notice_.get(), 1); });
  wakeup_relay_ = std::make_unique<CounterWatcher>(
      shared->wakeups, [this] { ::eventfd_write(wake_.get(), 1); },
      [this] { hold_recorder_word(); });
}

SharedSegment::~SharedSegment() {
  wakeup_relay_.reset();
  std::atomic_ref(header().recorder).store(0);
}

// The calling thread takes it as a robust futex, so the kernel itself tells the agents when this
// process is killed. Where the call is refused, a writer learns of that only by waiting in vain.
void SharedSegment::hold_recorder_word() {
  using freestanding::system_call_word;
  robust_entry_.next = &robust_head_.list;
  robust_head_.list.next = &robust_entry_;
  robust_head_.futex_offset =
      system_call_word(&header().recorder) - system_call_word(&robust_entry_);
  system_call(SYS_set_robust_list, &robust_head_, sizeof robust_head_);
  std::atomic_ref(header().recorder).store(static_cast<std::uint32_t>(system_call(SYS_gettid)));
}

void SharedSegment::set_sampling(bool sampling) {
  std::atomic_ref(header().sampling).store(sampling ? 1 : 0);
}

void SharedSegment::set_time(std::uint64_t nanoseconds) {
  const auto coarse = static_cast<std::uint8_t>(nanoseconds >> 24);
  if (const std::atomic_ref shared(header().coarse_time); shared.load() != coarse) {
    shared.store(coarse);
  }
}

std::uint64_t SharedSegment::lost(Loss what) const {
  return std::atomic_ref(header().lost[static_cast<std::size_t>(what)]).load();
}

void SharedSegment::acknowledge_wakeup() {
  eventfd_t rings = 0;
  ::eventfd_read(wake_.get(), &rings);
  std::atomic_ref(header().wakeup_pending).store(0);
}

void SharedSegment::acknowledge_notices() {
  eventfd_t notices = 0;
  ::eventfd_read(notice_.get(), &notices);
}

void SharedSegment::free_abandoned_rings() {
  for (const std::vector<RingView>& pool : rings_) {
    for (const RingView& ring : pool) {
      const std::atomic_ref holder(ring.control->owner);
      if (std::uint64_t word = holder.load(); word != 0 && has_died(Owner::of(word))) {
        holder.compare_exchange_strong(word, 0);
      }
    }
  }
}

}  // namespace memprof::channel
