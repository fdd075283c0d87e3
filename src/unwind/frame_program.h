#pragma once

#include <cstdint>
#include <optional>

#include "memprof/unwind/frame_section.h"

namespace memprof::unwind {

// A read that fails gives zero, and ends the cursor.
class TableCursor {
 public:
  TableCursor() = default;
  TableCursor(TableReader reader, std::uint64_t start, std::uint64_t end = UINT64_MAX)
      : reader_(reader), at_(start), end_(end) {}

  bool ok() const { return ok_; }
  bool at_end() const { return at_ == end_; }
  std::uint64_t position() const { return at_; }

  template <typename T>
  T read() {
    T value{};
    const TableCursor bytes = take(sizeof value);
    if (!bytes.at_end() && !reader_.copy(reader_.context, bytes.at_, &value, sizeof value)) {
      fail();
      return {};
    }
    return value;
  }

  TableCursor take(std::uint64_t count) {
    if (count > end_ - at_) {
      fail();
      return *this;
    }
    at_ += count;
    return {reader_, at_ - count, at_};
  }

  std::uint64_t unsigned_number() { return number(false); }
  std::int64_t signed_number() { return static_cast<std::int64_t>(number(true)); }

  void fail() {
    ok_ = false;
    at_ = end_;
  }

 private:
  std::uint64_t number(bool is_signed);

  TableReader reader_;
  std::uint64_t at_ = 0;
  std::uint64_t end_ = 0;
  bool ok_ = true;
};

// What a function's FDE and its CIE say.
struct FrameProgram {
  FrameEntry entry;
  std::uint64_t code_alignment = 0;
  std::int64_t data_alignment = 0;
  std::uint64_t return_register = 0;
  bool is_signal_frame = false;
  TableCursor initial_instructions;
  TableCursor instructions;
};

// Nothing unless a whole FDE is at `at`.
std::optional<FrameProgram> read_frame_program(const FrameSection& section, std::uint64_t at);

}  // namespace memprof::unwind
