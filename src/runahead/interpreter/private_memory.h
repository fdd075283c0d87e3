#pragma once

#include <bitset>
#include <cstdint>

#include "memprof/runahead/guarded.h"
#include "memprof/runahead/runahead.h"
#include "runahead/decoder/instruction.h"
#include "runahead/interpreter/bits.h"

namespace memprof::runahead {

// The program's memory as a burst sees it: the real thing, under the burst's own stores.
class PrivateMemory {
 public:
  enum class Read : std::uint8_t { kKnown, kUnknown, kFaulted };

  // Forgets every store, and every answer of may_read.
  void reset(const Environment& environment);

  bool may_touch(std::uint64_t address, unsigned size) {
    return may_touch_page(address / kPageBytes) &&
           may_touch_page((address + size - 1) / kPageBytes);
  }

  // From 1 to 8 bytes, which may_touch has allowed.
  Read read(std::uint64_t address, unsigned size, std::uint64_t& value) const;
  // False if there is no room for another line.
  bool write(std::uint64_t address, unsigned size, std::uint64_t value, bool is_known);

  bool has_written(std::uint64_t address) const;

  // Changes whenever code that was fetched may have changed: at a new burst, or a store to it.
  std::uint64_t code_version() const { return code_version_; }

  // False if nothing can be read there, or if the burst has stored to that code.
  bool fetch(std::uint64_t ip, CodeBytes& code) {
    const bool is_in_checked_line =
        ip / kLineBytes == code_line_ && ip % kLineBytes <= kLineBytes - 16;
    if (!is_in_checked_line) {
      return fetch_with_checks(ip, code);
    }
    code.available = kMaxInstructionBytes;
    return memprof_copy_16(ip, code.bytes).ok;
  }

 private:
  // One bit for each byte.
  struct Line {
    std::uint64_t number;
    std::uint64_t written;
    std::uint64_t unknown;
    std::uint64_t words[kLineBytes / 8];
  };
  static constexpr unsigned kLines = 448;
  static constexpr unsigned kSlots = 1024;
  static constexpr unsigned kPages = 64;
  static constexpr unsigned kCodeLineBits = 4096;
  static constexpr std::uint64_t kNothing = ~std::uint64_t{0};

  bool may_touch_page(std::uint64_t page) {
    return allowed_pages_[page % kPages] == page || ask_for_page(page);
  }
  bool ask_for_page(std::uint64_t page);
  bool fetch_with_checks(std::uint64_t ip, CodeBytes& code);
  std::uint64_t slot_for(std::uint64_t line_number) const;
  Read read_in_word(std::uint64_t address, unsigned size, std::uint64_t& value) const;
  bool write_in_word(std::uint64_t address, unsigned size, std::uint64_t value, bool is_known);

  const Environment* environment_;
  std::uint64_t code_line_;
  std::uint64_t code_version_;
  std::bitset<kCodeLineBits> code_lines_;  // Those fetched, with false positives.
  unsigned line_count_;
  std::uint64_t allowed_pages_[kPages];
  std::uint16_t slots_[kSlots];  // One more than an index of lines_, or zero.
  Line lines_[kLines];
};

}  // namespace memprof::runahead
