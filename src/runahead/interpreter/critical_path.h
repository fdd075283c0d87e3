#pragma once

#include <algorithm>
#include <cstdint>

#include "runahead/decoder/instruction.h"
#include "runahead/interpreter/bits.h"
#include "runahead/interpreter/store_tags.h"

namespace memprof::runahead {

// How long a burst's instructions would take the processor if every access hit. They enter it four
// to a cycle, and each begins when its inputs are ready, so each register and stored word carries
// the time at which its value is. It starts as zeros.
//
// The latencies are what recent x86 cores have in common, so the result is only a rough one.
class CriticalPath {
 public:
  static constexpr OperandSlot kFlags = kFirstMask;
  static constexpr std::uint32_t kCycle = 4;  // The unit of time is one instruction's entry.

  void reset() {
    std::ranges::fill(ready_at_, 0);
    stored_.reset();
    length_ = entered_at_ = divider_free_at_ = 0;
  }
  std::uint32_t length() const { return length_; }
  // It wraps round.
  std::uint8_t mispredictions() const { return mispredictions_; }

  // It takes one cycle, unless one of the next three is called.
  void begin_instruction() {
    latency_ = kCycle;
    forwarding_ = 0;
    inputs_at_ = address_at_ = ++entered_at_;
  }
  void note_move() { latency_ = 0; }
  void note_multiplication() { latency_ = kMultiply; }
  // There is one divider, so even divisions that do not need each other take turns.
  void note_division(bool is_of_floats) {
    latency_ = kDivide;
    inputs_at_ = std::max(inputs_at_, divider_free_at_);
    divider_free_at_ = inputs_at_ + (is_of_floats ? kBetweenFloatDivisions : kDivide);
  }

  // A stored value takes longer to come back to a vector register.
  void note_vector() { forwarding_ = kVectorForwarding; }

  void read(OperandSlot place) { inputs_at_ = std::max(inputs_at_, ready_at_[place]); }
  void write(OperandSlot place) { ready_at_[place] = finish(); }

  void read_address(const EffectiveAddress& memory) {
    inputs_at_ = address_at_ =
        std::max({address_at_, ready_at_[memory.base], ready_at_[memory.index]});
  }
  void load(std::uint64_t address) {
    inputs_at_ =
        std::max(inputs_at_, std::max(address_at_, stored_.at(address) + forwarding_) + kLoad);
  }
  void store(std::uint64_t address) { stored_.set(address, finish()); }

  // The guess goes by the branch and the last few before it. What it learns serves later bursts.
  void note_branch(std::uint64_t ip, bool is_taken) {
    std::int8_t& lean = leans_[slot_of(ip << 8 | recent_branches_, kLeans)];
    if (is_taken ? lean < 0 : lean > 0) {
      entered_at_ = inputs_at_ + kMisprediction;
      ++mispredictions_;
    }
    lean = static_cast<std::int8_t>(std::clamp(lean + (is_taken ? 1 : -1), -2, 2));
    recent_branches_ = static_cast<std::uint8_t>(recent_branches_ << 1 | (is_taken ? 1 : 0));
  }

 private:
  static constexpr std::uint32_t kLoad = 5 * kCycle;
  static constexpr std::uint32_t kVectorForwarding = 4 * kCycle;
  static constexpr std::uint32_t kMultiply = 3 * kCycle;  // and any arithmetic on floats
  static constexpr std::uint32_t kDivide = 14 * kCycle;
  static constexpr std::uint32_t kBetweenFloatDivisions = 5 * kCycle;
  static constexpr std::uint32_t kMisprediction = 17 * kCycle;
  static constexpr unsigned kLeans = 1024;

  std::uint32_t finish() {
    length_ = std::max(length_, inputs_at_ + latency_);
    return inputs_at_ + latency_;
  }

  std::uint32_t ready_at_[kFlags + 1];
  StoreTags<std::uint32_t> stored_;
  std::uint32_t length_;
  std::uint32_t entered_at_;
  std::uint32_t divider_free_at_;
  std::uint32_t latency_;  // These four are of the current instruction.
  std::uint32_t forwarding_;
  std::uint32_t inputs_at_;
  std::uint32_t address_at_;
  std::uint8_t mispredictions_;
  std::uint8_t recent_branches_;
  std::int8_t leans_[kLeans];  // Above zero is towards taken.
};

}  // namespace memprof::runahead
