#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "memprof/channel/layout.h"
#include "memprof/channel/ring_writer.h"

namespace memprof::channel {

// An agent's end of the channel, from attach() in attach.h. It holds no descriptor, stays valid
// across fork, and is never unmapped. Every call is lock-free, is safe in a signal handler and from
// any thread, and makes no system call. Only operator bool may be called on an empty one.
class Channel {
 public:
  constexpr Channel() = default;
  Channel(std::byte* memory, const Identity& identity) : memory_(memory), identity_(identity) {}

  explicit operator bool() const { return memory_ != nullptr; }

  // Other processes can write to these: copy them once, at start-up.
  const Settings& settings() const { return header().settings; }
  const Identity& identity() const { return identity_; }

  Header& header() const { return *reinterpret_cast<Header*>(memory_); }

  // False once the recorder has finished or been killed. It never becomes true again.
  bool recorder_lives() const { return channel::recorder_lives(header()); }
  // Whether a tick should be sampled now. Mappings, tasks and allocations are wanted during a delay
  // too.
  bool sampling() const {
    return std::atomic_ref(header().sampling).load(std::memory_order_relaxed) != 0 &&
           recorder_lives();
  }

  std::uint8_t coarse_time() const {
    return std::atomic_ref(header().coarse_time).load(std::memory_order_relaxed);
  }

  // The first free ring from `first` on that has room for `bytes`, or none. With zero for both it
  // is the lowest free ring, which keeps the fewest pages resident. The recorder frees the rings of
  // threads that have died.
  RingWriter claim(Pool pool, Owner owner, std::uint64_t bytes = 0, std::uint64_t first = 0) const {
    const PoolGeometry& geometry = identity_.geometry[pool];
    for (std::uint64_t step = 0; step < geometry.rings; ++step) {
      const std::uint64_t index = (first + step) % geometry.rings;
      RingControl& control = controls(geometry)[index];
      const std::atomic_ref holder(control.owner);
      if (std::uint64_t free = 0; holder.load(std::memory_order_relaxed) != 0 ||
                                  !holder.compare_exchange_strong(free, owner.word())) {
        continue;
      }
      std::byte* data = memory_ + geometry.data_offset + index * geometry.ring_bytes;
      RingWriter ring(header(), control, reinterpret_cast<std::uint64_t*>(data),
                      geometry.ring_bytes);
      if (ring.has_room(bytes)) {
        return ring;
      }
      ring.release();
    }
    return {};
  }

  // Before `pid` or its child runs a new program, which may then ask for the channel as another
  // user.
  void expect(std::uint32_t pid) const { expectation_of(pid).store(pid); }
  bool expects(std::uint32_t pid) const { return pid != 0 && expectation_of(pid).load() == pid; }

  void count_lost(Loss what, std::uint64_t count) const {
    std::atomic_ref(header().lost[static_cast<std::size_t>(what)]).fetch_add(count);
  }

  // Frees the rings that a process held before its exec.
  void release_rings_of(std::uint32_t pid) const {
    for (const PoolGeometry& geometry : identity_.geometry.pools) {
      for (std::uint64_t index = 0; index < geometry.rings; ++index) {
        const std::atomic_ref holder(controls(geometry)[index].owner);
        if (std::uint64_t word = holder.load(); Owner::of(word).pid == pid) {
          holder.compare_exchange_strong(word, 0);
        }
      }
    }
  }

 private:
  std::atomic_ref<std::uint32_t> expectation_of(std::uint32_t pid) const {
    return std::atomic_ref(header().expected[pid % header().expected.size()]);
  }
  RingControl* controls(const PoolGeometry& geometry) const {
    return reinterpret_cast<RingControl*>(memory_ + geometry.controls_offset);
  }

  std::byte* memory_ = nullptr;
  Identity identity_{.magic = 0};
};

}  // namespace memprof::channel
