#pragma once

#include <linux/futex.h>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "memprof/base/bytes.h"
#include "memprof/base/descriptor.h"
#include "memprof/channel/channel.h"
#include "memprof/channel/layout.h"

namespace memprof::channel {

class CounterWatcher;
class SocketListener;

struct PoolSize {
  std::uint64_t rings = 0;
  std::uint64_t ring_bytes = 4096;  // a power of two, and a page or more
};

// Is shown each file that an agent asks about, while the process waits. Gives whether it makes
// system calls that the agent could not safely miss.
using FileScanner = std::function<bool(int fd)>;

struct SegmentOptions {
  Settings settings;
  std::array<PoolSize, kPoolCount> pools;
  // Under strict overcommit, touching a page of a sparse file can raise SIGBUS in the program.
  bool allocate_now = false;
};

// The reading end of a ring. What it points to is not to be trusted, and may change at any time.
struct RingView {
  RingControl* control;
  Bytes data;

  // After a drain: wakes the writer, if it sleeps for room.
  void wake_writer() const;
};

// The recorder's end of the channel. It owns the shared memory, and four threads that mostly
// sleep: one scans files for the agents, one hands the memory's descriptor to recorded processes
// that know the secret, and two pass the writers' futex wake-ups on to eventfds.
// Any thread may call it. To the agents, its destruction is the same as the recorder's death.
class SharedSegment {
 public:
  // Throws Error.
  explicit SharedSegment(const SegmentOptions& options, FileScanner is_hazardous = {});
  SharedSegment(const SharedSegment&) = delete;
  SharedSegment& operator=(const SharedSegment&) = delete;
  ~SharedSegment();

  // The value of kAddressVariable. It is a secret.
  const std::string& address() const { return address_; }
  std::span<const RingView> rings(Pool pool) const {
    return rings_[static_cast<std::size_t>(pool)];
  }
  // An agent's end, for writing from this process.
  Channel channel() const { return {memory_.get(), identity_}; }

  void set_sampling(bool sampling);
  void set_time(std::uint64_t nanoseconds);
  void set_levels(const runahead::LevelCycles& levels) { copy_levels(levels, header().levels); }
  std::uint64_t lost(Loss what) const;

  // Readable from when a writer's reserve() finds its ring half full until acknowledge_wakeup(),
  // which comes before the drain.
  int wake_fd() const { return wake_.get(); }
  void acknowledge_wakeup();
  // The same for send_unsampled().
  int notice_fd() const { return notice_.get(); }
  void acknowledge_notices();

  // Frees each ring whose owner has died. It costs a system call for each ring that is held.
  void free_abandoned_rings();

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::byte* start) const;
  };

  Header& header() const { return *reinterpret_cast<Header*>(memory_.get()); }
  void hold_recorder_word();

  Identity identity_;
  Descriptor file_;
  Descriptor wake_;
  Descriptor notice_;
  std::unique_ptr<std::byte, Unmap> memory_;
  std::string address_;
  std::array<std::vector<RingView>, kPoolCount> rings_;
  // The kernel follows these, so they are not in the shared memory, as a pthread mutex's would be.
  robust_list_head robust_head_{};
  robust_list robust_entry_{};
  std::unique_ptr<SocketListener> listener_;
  std::unique_ptr<CounterWatcher> scan_server_;
  std::unique_ptr<CounterWatcher> notice_relay_;
  std::unique_ptr<CounterWatcher> wakeup_relay_;
};

}  // namespace memprof::channel
