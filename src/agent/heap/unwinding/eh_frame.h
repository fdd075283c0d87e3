#pragma once

#include <cstdint>
#include <optional>

// The encoding of .eh_frame and .eh_frame_hdr, from the Linux Standard Base, chapter 10.6.
namespace memprof::agent::heap {

// A read past the end gives zero.
class DwarfCursor {
 public:
  DwarfCursor() = default;
  DwarfCursor(const std::uint8_t* start, const std::uint8_t* end) : at_(start), end_(end) {}

  bool at_end() const { return at_ == end_; }
  const std::uint8_t* position() const { return at_; }

  template <typename T>
  T read() {
    T value{};
    if (const DwarfCursor bytes = take(sizeof value); !bytes.at_end()) {
      __builtin_memcpy(&value, bytes.at_, sizeof value);
    }
    return value;
  }

  DwarfCursor take(std::uint64_t count) {
    const std::uint8_t* start = at_;
    const bool fits = count <= static_cast<std::uint64_t>(end_ - at_);
    at_ = fits ? at_ + count : end_;
    return {fits ? start : at_, at_};
  }

  std::uint64_t unsigned_number() { return number(false); }
  std::int64_t signed_number() { return static_cast<std::int64_t>(number(true)); }
  // A value in one of the DW_EH_PE formats, before it is added to any base.
  std::uint64_t encoded(std::uint8_t encoding);

 private:
  std::uint64_t number(bool is_signed);

  const std::uint8_t* at_ = nullptr;
  const std::uint8_t* end_ = nullptr;
};

// What a function's FDE and its CIE say.
struct FrameProgram {
  std::uintptr_t function_start = 0;
  std::uint64_t code_alignment = 0;
  std::int64_t data_alignment = 0;
  std::uint64_t return_register = 0;
  DwarfCursor initial_instructions;
  DwarfCursor instructions;
};

// Nothing if no function covers `address`, or if it is a signal trampoline.
std::optional<FrameProgram> find_frame_program(const std::uint8_t* eh_frame_hdr,
                                               std::uintptr_t address);

}  // namespace memprof::agent::heap
