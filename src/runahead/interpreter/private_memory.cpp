#include "runahead/interpreter/private_memory.h"

#include <algorithm>
#include <cstring>

namespace memprof::runahead {
namespace {

// Eight bits to eight bytes of zeros or ones.
std::uint64_t bytes_of_bits(std::uint64_t bits) {
  const std::uint64_t one_bit_a_byte = ((bits & 0xff) * 0x0101010101010101) & 0x8040201008040201;
  return (((one_bit_a_byte + 0x7f7f7f7f7f7f7f7f) >> 7) & 0x0101010101010101) * 0xff;
}

}  // namespace

void PrivateMemory::reset(const Environment& environment) {
  environment_ = &environment;
  code_line_ = kNothing;
  ++code_version_;
  code_lines_.reset();
  line_count_ = 0;
  std::fill_n(allowed_pages_, kPages, kNothing);
  std::fill_n(slots_, kSlots, 0);
}

bool PrivateMemory::ask_for_page(std::uint64_t page) {
  // A null pointer is the program's to fault on, and the upper half is the kernel's.
  if (page == 0 || bit(page * kPageBytes, 63) ||
      !environment_->may_read(environment_->may_read_context, page * kPageBytes)) {
    return false;
  }
  allowed_pages_[page % kPages] = page;
  return true;
}

// The line's slot, or the empty one that it would take.
inline std::uint64_t PrivateMemory::slot_for(std::uint64_t line_number) const {
  std::uint64_t slot = slot_of(line_number, kSlots);
  while (slots_[slot] != 0 && lines_[slots_[slot] - 1].number != line_number) {
    slot = (slot + 1) % kSlots;
  }
  return slot;
}

bool PrivateMemory::has_written(std::uint64_t address) const {
  const unsigned index = slots_[slot_for(address / kLineBytes)];
  return index != 0 && bit(lines_[index - 1].written, address % kLineBytes);
}

inline PrivateMemory::Read PrivateMemory::read_in_word(std::uint64_t address, unsigned size,
                                                       std::uint64_t& value) const {
  const std::uint64_t wanted = low_bits(size) << (address % kLineBytes);
  const unsigned index = slots_[slot_for(address / kLineBytes)];
  const Line* line = index == 0 ? nullptr : &lines_[index - 1];
  std::uint64_t word = 0;
  if (line == nullptr || (wanted & ~line->written) != 0) {
    const Guarded real = memprof_read_word(address & ~std::uint64_t{7});
    if (!real.ok) {
      return Read::kFaulted;
    }
    word = real.value;
  }
  if (line != nullptr) {
    const std::uint64_t position = address % kLineBytes / 8;
    const std::uint64_t stored = bytes_of_bits(line->written >> (8 * position));
    word = (word & ~stored) | (line->words[position] & stored);
  }
  value = truncate(word >> (8 * (address % 8)), size);
  return line != nullptr && (line->unknown & wanted) != 0 ? Read::kUnknown : Read::kKnown;
}

PrivateMemory::Read PrivateMemory::read(std::uint64_t address, unsigned size,
                                        std::uint64_t& value) const {
  const unsigned room = 8 - address % 8;
  if (size <= room) {
    return read_in_word(address, size, value);
  }
  std::uint64_t rest = 0;
  const Read first = read_in_word(address, room, value);
  const Read second =
      first == Read::kFaulted ? first : read_in_word(address + room, size - room, rest);
  value |= rest << (8 * room);
  return std::max(first, second);
}

inline bool PrivateMemory::write_in_word(std::uint64_t address, unsigned size, std::uint64_t value,
                                         bool is_known) {
  const std::uint64_t number = address / kLineBytes;
  std::uint16_t& slot = slots_[slot_for(number)];
  if (slot == 0) {
    if (line_count_ == kLines) {
      return false;
    }
    Line& fresh = lines_[line_count_];
    fresh.number = number;
    fresh.written = fresh.unknown = 0;
    slot = static_cast<std::uint16_t>(++line_count_);
    if (code_lines_[number % kCodeLineBits]) {
      code_line_ = kNothing;
      ++code_version_;
    }
  }
  Line& line = lines_[slot - 1];
  const std::uint64_t bytes = low_bits(size) << (address % kLineBytes);
  const std::uint64_t shift = 8 * (address % 8);
  const std::uint64_t changed = truncate(~std::uint64_t{0}, size) << shift;
  std::uint64_t& word = line.words[address % kLineBytes / 8];
  word = (word & ~changed) | ((value << shift) & changed);
  line.written |= bytes;
  line.unknown = is_known ? line.unknown & ~bytes : line.unknown | bytes;
  return true;
}

bool PrivateMemory::write(std::uint64_t address, unsigned size, std::uint64_t value,
                          bool is_known) {
  const unsigned room = 8 - address % 8;
  if (size <= room) {
    return write_in_word(address, size, value, is_known);
  }
  return write_in_word(address, room, value, is_known) &&
         write_in_word(address + room, size - room, value >> (8 * room), is_known);
}

bool PrivateMemory::fetch_with_checks(std::uint64_t ip, CodeBytes& code) {
  const auto is_usable = [this](std::uint64_t address) {
    code_lines_[address / kLineBytes % kCodeLineBits] = true;
    return may_touch_page(address / kPageBytes) && slots_[slot_for(address / kLineBytes)] == 0;
  };
  if (ip / kLineBytes != code_line_ && !is_usable(ip)) {
    return false;
  }
  code_line_ = ip / kLineBytes;
  code.available = kMaxInstructionBytes;
  if (is_usable(ip + 15) && memprof_copy_16(ip, code.bytes).ok) {
    return true;
  }
  // The next line cannot be had, but the instruction may end before it.
  const std::uint64_t tail = (ip | (kLineBytes - 1)) - 15;
  std::uint8_t bytes[32] = {};
  if (ip <= tail || !memprof_copy_16(tail, bytes).ok) {
    return false;
  }
  std::memcpy(code.bytes, bytes + (ip - tail), 16);
  code.available = static_cast<unsigned>(16 - (ip - tail));
  return true;
}

}  // namespace memprof::runahead
