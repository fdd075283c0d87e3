#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "memprof/base/bytes.h"
#include "memprof/base/descriptor.h"
#include "memprof/channel/channel.h"
#include "memprof/channel/layout.h"

namespace memprof::channel {

class Bell;
class Door;
class Examiner;

// Whether an open file makes system calls that the agent could not safely miss.
using FileJudge = bool (*)(int fd);

struct PoolSize {
  std::uint64_t rings = 0;
  std::uint64_t ring_bytes = 4096;  // a power of two, and a page or more
};

struct HubOptions {
  Settings settings;
  std::array<PoolSize, kPoolCount> pools;
  // Under strict overcommit, touching a page of a sparse file can raise SIGBUS in the program.
  bool allocate_now = false;
  FileJudge is_hazardous = nullptr;
};

// The reading end of a ring. What it points to is not to be trusted, and may change at any time.
struct HubRing {
  RingControl* control;
  Bytes data;

  // After a drain: wakes the writer, if it sleeps for room.
  void wake_writer() const;
};

// The recorder's end of the channel. It owns the memory, and three threads that sleep: one answers
// inquiries, one hands the memory to recorded processes that know the secret, and one turns the
// doorbell into a descriptor.
// Any thread may call it. To the agents, its destruction is the same as the recorder's death.
class Hub {
 public:
  // Throws Error.
  explicit Hub(const HubOptions& options);
  Hub(const Hub&) = delete;
  Hub& operator=(const Hub&) = delete;
  ~Hub();

  // The value of kAddressVariable. It is a secret.
  const std::string& address() const { return address_; }
  std::span<const HubRing> rings(Pool pool) const { return rings_[static_cast<std::size_t>(pool)]; }
  // An agent's end, for writing from this process.
  Channel channel() const { return {memory_.get(), identity_}; }

  void set_sampling(bool sampling);
  void set_time(std::uint64_t nanoseconds);
  void set_level_words(const LevelWords& words);
  std::uint64_t lost(Loss what) const;

  // Readable from when a writer's reserve() finds its ring half full until answer_doorbell(), which
  // comes before the drain.
  int wake_fd() const { return wake_.get(); }
  void answer_doorbell();

  // Frees each ring whose owner has died. It costs a system call for each ring that is held.
  void free_abandoned_rings();

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::byte* start) const;
  };

  Header& header() const { return *reinterpret_cast<Header*>(memory_.get()); }

  Identity identity_;
  Descriptor file_;
  Descriptor wake_;
  std::unique_ptr<std::byte, Unmap> memory_;
  std::string address_;
  std::array<std::vector<HubRing>, kPoolCount> rings_;
  std::unique_ptr<Door> door_;
  std::unique_ptr<Examiner> examiner_;
  std::unique_ptr<Bell> bell_;
};

}  // namespace memprof::channel
