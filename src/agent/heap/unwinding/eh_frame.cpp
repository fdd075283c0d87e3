#include "heap/unwinding/eh_frame.h"

#include <algorithm>

namespace memprof::agent::heap {
namespace {

constexpr std::uint8_t kUnsigned4 = 0x03;
constexpr std::uint8_t kSigned4 = 0x0b;
constexpr std::uint8_t kBaseBits = 0xf0;
constexpr std::uint8_t kFromItself = 0x10;
constexpr std::uint8_t kFromHeader = 0x30;

struct SearchHeader {
  std::uint8_t version;
  std::uint8_t frame_encoding;
  std::uint8_t count_encoding;
  std::uint8_t table_encoding;
  std::int32_t frame;
  std::uint32_t count;
};

struct SearchEntry {
  std::int32_t function;
  std::int32_t description;
};

// Every linker writes the table in this one form, or leaves it out.
const std::uint8_t* search_descriptions(const std::uint8_t* bytes, std::uintptr_t address) {
  const auto* header = reinterpret_cast<const SearchHeader*>(bytes);
  if (header->version != 1 || header->frame_encoding != (kFromItself | kSigned4) ||
      header->count_encoding != kUnsigned4 || header->table_encoding != (kFromHeader | kSigned4)) {
    return nullptr;
  }
  const auto* first = reinterpret_cast<const SearchEntry*>(header + 1);
  const auto wanted = static_cast<std::int64_t>(address - reinterpret_cast<std::uintptr_t>(bytes));
  const SearchEntry* after = std::partition_point(
      first, first + header->count, [&](SearchEntry entry) { return entry.function <= wanted; });
  return after == first ? nullptr : bytes + after[-1].description;
}

// Empty for the 64-bit form, which no linker indexes.
DwarfCursor entry_body(const std::uint8_t* entry) {
  const auto length = DwarfCursor(entry, entry + 4).read<std::uint32_t>();
  return length == UINT32_MAX ? DwarfCursor() : DwarfCursor(entry + 4, entry + 4 + length);
}

// Gives the encoding of addresses. Leaves `common` at its instructions.
std::optional<std::uint8_t> read_common_entry(DwarfCursor& common, FrameProgram& program) {
  common.read<std::uint32_t>();
  const auto version = common.read<std::uint8_t>();
  DwarfCursor letters = common;
  while (common.read<char>() != '\0') {
  }
  if ((version != 1 && version != 3) || letters.read<char>() != 'z') {
    return std::nullopt;
  }
  program.code_alignment = common.unsigned_number();
  program.data_alignment = common.signed_number();
  program.return_register = version == 1 ? common.read<std::uint8_t>() : common.unsigned_number();
  DwarfCursor data = common.take(common.unsigned_number());
  std::uint8_t encoding = 0;
  for (char letter = letters.read<char>(); letter != '\0'; letter = letters.read<char>()) {
    if (letter == 'R') {
      encoding = data.read<std::uint8_t>();
    } else if (letter == 'P') {
      data.encoded(data.read<std::uint8_t>());
    } else if (letter == 'L') {
      data.read<std::uint8_t>();
    } else if (letter != 'B' && letter != 'G') {  // arm64's B key and memory tags need no data
      return std::nullopt;
    }
  }
  return encoding;
}

}  // namespace

std::uint64_t DwarfCursor::number(bool is_signed) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64;) {
    const auto byte = read<std::uint8_t>();
    value |= std::uint64_t{byte & 0x7fU} << shift;
    shift += 7;
    if ((byte & 0x80) == 0) {
      return is_signed && (byte & 0x40) != 0 && shift < 64 ? value | UINT64_MAX << shift : value;
    }
  }
  return value;
}

std::uint64_t DwarfCursor::encoded(std::uint8_t encoding) {
  switch (encoding & ~kBaseBits) {
    case 0x01:
      return unsigned_number();
    case 0x02:
      return read<std::uint16_t>();
    case kUnsigned4:
      return read<std::uint32_t>();
    case 0x09:
      return static_cast<std::uint64_t>(signed_number());
    case 0x0a:
      return static_cast<std::uint64_t>(read<std::int16_t>());
    case kSigned4:
      return static_cast<std::uint64_t>(read<std::int32_t>());
    default:
      return read<std::uint64_t>();
  }
}

std::optional<FrameProgram> find_frame_program(const std::uint8_t* eh_frame_hdr,
                                               std::uintptr_t address) {
  const std::uint8_t* entry = search_descriptions(eh_frame_hdr, address);
  DwarfCursor description = entry != nullptr ? entry_body(entry) : DwarfCursor();
  if (description.at_end()) {
    return std::nullopt;
  }
  FrameProgram program;
  program.initial_instructions = entry_body(entry + 4 - description.read<std::uint32_t>());
  const auto encoding = read_common_entry(program.initial_instructions, program);
  if (!encoding || (*encoding & kBaseBits & ~kFromItself) != 0) {
    return std::nullopt;
  }
  if ((*encoding & kFromItself) != 0) {
    program.function_start = reinterpret_cast<std::uintptr_t>(description.position());
  }
  program.function_start += description.encoded(*encoding);
  if (address - program.function_start >= description.encoded(*encoding)) {
    return std::nullopt;
  }
  description.take(description.unsigned_number());
  program.instructions = description;
  return program;
}

}  // namespace memprof::agent::heap
