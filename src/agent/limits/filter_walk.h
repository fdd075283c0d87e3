#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

// What a seccomp filter might do to a system call, worked out without making the call.
namespace memprof::agent {

// From best to worst.
enum class FilterAction {
  kAllowed,
  kRefused,   // It fails with an error number.
  kPunished,  // A kill, a signal, a tracer's or supervisor's attention, or a pretended success.
};

// Follows the filter with the call's number known and its arguments unknown, and so down both
// sides of a branch on an argument. What it cannot follow counts as punished.
class FilterWalk {
 public:
  FilterWalk(std::span<const sock_filter> program, std::uint32_t architecture, std::uint32_t number)
      : program_(program), architecture_(architecture), number_(number) {}

  // Jumps only go forward, so one pass sees every way into an instruction before the instruction.
  FilterAction worst() {
    if (program_.size() > BPF_MAXINSNS) {
      return FilterAction::kPunished;
    }
    reach(0, Accumulator::kUnknown);
    for (std::size_t index = 0; index < program_.size(); ++index) {
      if (const Accumulator content = content_at(index); content != Accumulator::kUnreached) {
        step(index, content);
      }
    }
    return worst_;
  }

 private:
  // What the accumulator holds. Joining two ways in is the OR of these.
  enum class Accumulator : std::uint8_t { kUnreached, kNumber, kArchitecture, kUnknown };

  Accumulator content_at(std::size_t index) const {
    return static_cast<Accumulator>(contents_[index / 4] >> (index % 4 * 2) & 3);
  }

  void reach(std::size_t index, Accumulator content) {
    if (index >= program_.size()) {
      worst_ = FilterAction::kPunished;
      return;
    }
    contents_[index / 4] |= static_cast<std::uint8_t>(static_cast<int>(content) << (index % 4 * 2));
  }

  static FilterAction action_of(std::uint32_t result) {
    const std::uint32_t action = result & SECCOMP_RET_ACTION_FULL;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG) {
      return FilterAction::kAllowed;
    }
    const bool is_error = action == SECCOMP_RET_ERRNO && (result & SECCOMP_RET_DATA) != 0;
    return is_error ? FilterAction::kRefused : FilterAction::kPunished;
  }

  static Accumulator loaded_by(const sock_filter& instruction) {
    if (instruction.code != (BPF_LD | BPF_W | BPF_ABS)) {
      return Accumulator::kUnknown;
    }
    if (instruction.k == offsetof(seccomp_data, nr)) {
      return Accumulator::kNumber;
    }
    return instruction.k == offsetof(seccomp_data, arch) ? Accumulator::kArchitecture
                                                         : Accumulator::kUnknown;
  }

  std::optional<bool> is_taken(const sock_filter& jump, Accumulator content) const {
    if (content == Accumulator::kUnknown || BPF_SRC(jump.code) != BPF_K) {
      return std::nullopt;
    }
    const std::uint32_t value = content == Accumulator::kNumber ? number_ : architecture_;
    switch (BPF_OP(jump.code)) {
      case BPF_JEQ:
        return value == jump.k;
      case BPF_JGT:
        return value > jump.k;
      case BPF_JGE:
        return value >= jump.k;
      default:
        return (value & jump.k) != 0;
    }
  }

  void step(std::size_t index, Accumulator content) {
    const sock_filter& instruction = program_[index];
    const int kind = BPF_CLASS(instruction.code);
    if (kind == BPF_RET) {
      const bool is_constant = BPF_RVAL(instruction.code) == BPF_K;
      worst_ = std::max(worst_, is_constant ? action_of(instruction.k) : FilterAction::kPunished);
    } else if (instruction.code == (BPF_JMP | BPF_JA)) {
      reach(index + 1 + instruction.k, content);
    } else if (kind == BPF_JMP) {
      const std::optional<bool> taken = is_taken(instruction, content);
      if (taken != false) {
        reach(index + 1 + instruction.jt, content);
      }
      if (taken != true) {
        reach(index + 1 + instruction.jf, content);
      }
    } else {
      const bool keeps = kind == BPF_LDX || kind == BPF_ST || kind == BPF_STX ||
                         instruction.code == (BPF_MISC | BPF_TAX);
      reach(index + 1, keeps ? content : loaded_by(instruction));
    }
  }

  std::span<const sock_filter> program_;
  std::uint32_t architecture_;
  std::uint32_t number_;
  std::array<std::uint8_t, BPF_MAXINSNS / 4> contents_{};
  FilterAction worst_ = FilterAction::kAllowed;
};

}  // namespace memprof::agent
