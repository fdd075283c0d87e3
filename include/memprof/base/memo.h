#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace memprof {

// Spreads a number over the high bits of a hash, which is where tables take their index from.
constexpr std::uint64_t mix(std::uint64_t value) { return value * 0x9e3779b97f4a7c15; }

// Remembers a function of one integer, for look-ups made once for each sample. It is kept sparse,
// so that the first slot is nearly always the right one and the branch on it is predicted.
template <typename Value>
class Memo {
 public:
  Memo() = default;
  // Starts with 2^slot_bits slots, which is room for a quarter as many keys.
  explicit Memo(int slot_bits) : slots_(std::size_t{1} << slot_bits), shift_(64 - slot_bits) {}

  // The reference is valid until the next call.
  template <typename Compute>
  const Value& get(std::uint64_t key, Compute compute) {
    const Slot& slot = slots_[place_of(key)];
    return slot.used ? slot.value : add(key, compute());
  }

  // Null if get() has not had the key. Threads may call it at once.
  const Value* find(std::uint64_t key) const {
    const Slot& slot = slots_[place_of(key)];
    return slot.used ? &slot.value : nullptr;
  }

  std::size_t size() const { return size_; }
  void prefetch(std::uint64_t key) const { __builtin_prefetch(&slots_[home(key)]); }

 private:
  static constexpr std::size_t kSlotsPerEntry = 4;

  struct Slot {
    std::uint64_t key = 0;
    Value value{};
    bool used = false;
  };

  std::size_t home(std::uint64_t key) const { return mix(key ^ (key >> 29)) >> shift_; }

  std::size_t place_of(std::uint64_t key) const {
    std::size_t index = home(key);
    while (slots_[index].key != key && slots_[index].used) [[unlikely]] {
      index = (index + 1) & (slots_.size() - 1);
    }
    return index;
  }

  [[gnu::noinline]] const Value& add(std::uint64_t key, const Value& value) {
    if (++size_ * kSlotsPerEntry > slots_.size()) {
      --shift_;
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.used) {
          slots_[place_of(slot.key)] = slot;
        }
      }
    }
    return (slots_[place_of(key)] = {key, value, true}).value;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);
  int shift_ = 64 - 6;
  std::size_t size_ = 0;
};

}  // namespace memprof
