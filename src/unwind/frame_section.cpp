#include "memprof/unwind/frame_section.h"

#include <algorithm>
#include <array>

#include "frame_program.h"

namespace memprof::unwind {
namespace {

// DW_EH_PE_*: a format in the low bits, and in the high ones what the value is added to.
constexpr std::uint8_t kPointer = 0x00;
constexpr std::uint8_t kUnsigned4 = 0x03;
constexpr std::uint8_t kSigned4 = 0x0b;
constexpr std::uint8_t kBaseBits = 0xf0;
constexpr std::uint8_t kFromItself = 0x10;
constexpr std::uint8_t kFromHeader = 0x30;

std::uint64_t read_number(TableCursor& cursor, std::uint8_t encoding, bool is_64_bit) {
  switch (encoding & ~kBaseBits) {
    case kPointer:
      return is_64_bit ? cursor.read<std::uint64_t>() : cursor.read<std::uint32_t>();
    case 0x01:
      return cursor.unsigned_number();
    case 0x02:
      return cursor.read<std::uint16_t>();
    case kUnsigned4:
      return cursor.read<std::uint32_t>();
    case 0x09:
      return static_cast<std::uint64_t>(cursor.signed_number());
    case 0x0a:
      return static_cast<std::uint64_t>(cursor.read<std::int16_t>());
    case kSigned4:
      return static_cast<std::uint64_t>(cursor.read<std::int32_t>());
    case 0x04:
    case 0x0c:
      return cursor.read<std::uint64_t>();
    default:
      cursor.fail();
      return 0;
  }
}

std::uint64_t read_address(TableCursor& cursor, std::uint8_t encoding, bool is_64_bit) {
  if ((encoding & kBaseBits & ~kFromItself) != 0) {
    cursor.fail();
  }
  const std::uint64_t base = (encoding & kFromItself) != 0 ? cursor.position() : 0;
  const std::uint64_t address = base + read_number(cursor, encoding, is_64_bit);
  return is_64_bit ? address : static_cast<std::uint32_t>(address);
}

// What CIEs and FDEs both start with.
struct EntryHead {
  TableCursor body;                     // after the id
  std::uint64_t next = 0;               // zero if there is no entry
  std::optional<std::uint64_t> common;  // where an FDE's CIE is
};

EntryHead read_head(const FrameSection& section, std::uint64_t at) {
  TableCursor cursor(section.reader, at);
  std::uint64_t length = cursor.read<std::uint32_t>();
  const bool is_long = length == UINT32_MAX;
  length = is_long ? cursor.read<std::uint64_t>() : length;
  EntryHead head{.body = cursor.take(length)};
  const std::uint64_t id_address = head.body.position();
  const bool has_long_id = is_long && section.is_debug_frame;
  const std::uint64_t id =
      has_long_id ? head.body.read<std::uint64_t>() : head.body.read<std::uint32_t>();
  if (!head.body.ok()) {
    return {};
  }
  head.next = cursor.position();
  if (section.is_debug_frame && id != (has_long_id ? UINT64_MAX : UINT32_MAX)) {
    head.common = id;
  } else if (!section.is_debug_frame && id != 0) {
    head.common = id_address - id;
  }
  return head;
}

struct Augmentation {
  std::uint8_t address_encoding = kPointer;
  bool has_data = false;
};

std::optional<Augmentation> read_common_entry(const FrameSection& section, std::uint64_t at,
                                              FrameProgram& program) {
  const EntryHead head = read_head(section, at);
  TableCursor common = head.body;
  const auto version = common.read<std::uint8_t>();
  std::array<char, 8> letters{};
  std::size_t count = 0;
  while (count < letters.size() && (letters[count] = common.read<char>()) != '\0') {
    ++count;
  }
  Augmentation found{.has_data = letters[0] == 'z'};
  if (head.common || (version != 1 && version != 3 && version != 4) || count == letters.size() ||
      (count != 0 && !found.has_data)) {
    return std::nullopt;
  }
  common.take(version == 4 ? 2 : 0);  // the sizes of an address and of a segment
  program.code_alignment = common.unsigned_number();
  program.data_alignment = common.signed_number();
  program.return_register = version == 1 ? common.read<std::uint8_t>() : common.unsigned_number();
  TableCursor data = common.take(found.has_data ? common.unsigned_number() : 0);
  for (std::size_t index = 1; index < count; ++index) {
    const char letter = letters[index];
    if (letter == 'R') {
      found.address_encoding = data.read<std::uint8_t>();
    } else if (letter == 'P') {
      const auto encoding = data.read<std::uint8_t>();
      read_number(data, encoding, section.is_64_bit);
    } else if (letter == 'L') {
      data.read<std::uint8_t>();
    } else if (letter == 'S') {
      program.is_signal_frame = true;
    } else if (letter != 'B' && letter != 'G') {  // arm64's B key and memory tags need no data
      return std::nullopt;
    }
  }
  program.initial_instructions = common;
  return common.ok() && data.ok() ? std::optional(found) : std::nullopt;
}

struct SearchHeader {
  std::uint8_t version;
  std::uint8_t frame_encoding;
  std::uint8_t count_encoding;
  std::uint8_t table_encoding;
  std::int32_t frame;
  std::uint32_t count;

  // Every linker writes the table in this one form, or leaves it out.
  bool has_table() const {
    return version == 1 && frame_encoding == (kFromItself | kSigned4) &&
           count_encoding == kUnsigned4 && table_encoding == (kFromHeader | kSigned4);
  }
};

struct SearchEntry {
  std::int32_t function;
  std::int32_t description;
};

bool copy_from_bytes(const void* context, std::uint64_t address, void* to, std::size_t count) {
  const auto& [bytes, start] = *static_cast<const TableBytes*>(context);
  const std::uint64_t offset = address - start;
  if (offset > bytes.size() || count > bytes.size() - offset) {
    return false;
  }
  __builtin_memcpy(to, bytes.data() + offset, count);
  return true;
}

}  // namespace

std::uint64_t TableCursor::number(bool is_signed) {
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

TableReader TableBytes::reader() const { return {copy_from_bytes, this}; }

std::optional<FrameProgram> read_frame_program(const FrameSection& section, std::uint64_t at) {
  EntryHead head = read_head(section, at);
  FrameProgram program;
  const auto common =
      head.common ? read_common_entry(section, *head.common, program) : std::nullopt;
  if (!common) {
    return std::nullopt;
  }
  TableCursor& body = head.body;
  const std::uint64_t start = read_address(body, common->address_encoding, section.is_64_bit);
  program.entry = {start, start + read_number(body, common->address_encoding, section.is_64_bit),
                   at};
  body.take(common->has_data ? body.unsigned_number() : 0);
  program.instructions = body;
  // An entry for code that the linker dropped starts at zero.
  return body.ok() && start != 0 && start < program.entry.end ? std::optional(program)
                                                              : std::nullopt;
}

bool read_next_entry(const FrameSection& section, std::uint64_t& at, FrameEntry& entry) {
  const auto program = read_frame_program(section, at);
  entry = program ? program->entry : FrameEntry{};
  at = read_head(section, at).next;
  return at != 0;
}

bool is_searchable(const TableBytes& header) {
  const auto fields = TableCursor(header.reader(), header.address).read<SearchHeader>();
  return fields.has_table() && fields.count != 0 &&
         sizeof fields + fields.count * sizeof(SearchEntry) <= header.bytes.size();
}

FrameEntry search_header(const FrameSection& section, std::uint64_t header, std::uint64_t address) {
  const auto fields = TableCursor(section.reader, header).read<SearchHeader>();
  if (!fields.has_table()) {
    return {};
  }
  const auto wanted = static_cast<std::int64_t>(address - header);
  std::optional<std::int64_t> found;
  for (std::uint64_t low = 0, high = fields.count; low < high;) {
    const std::uint64_t middle = (low + high) / 2;
    const auto entry =
        TableCursor(section.reader, header + sizeof fields + middle * sizeof(SearchEntry))
            .read<SearchEntry>();
    if (entry.function <= wanted) {
      found = entry.description;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const auto program =
      found ? read_frame_program(section, header + static_cast<std::uint64_t>(*found))
            : std::nullopt;
  return program && program->entry.covers(address) ? program->entry : FrameEntry{};
}

FrameEntry search_entries(std::span<const FrameEntry> entries, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(entries, address, {}, &FrameEntry::start);
  return after != entries.begin() && after[-1].covers(address) ? after[-1] : FrameEntry{};
}

std::uint64_t section_of_header(const FrameSection& section, std::uint64_t header) {
  TableCursor cursor(section.reader, header);
  const auto version_and_encodings = cursor.read<std::array<std::uint8_t, 4>>();
  const std::uint64_t address = read_address(cursor, version_and_encodings[1], section.is_64_bit);
  return cursor.ok() && version_and_encodings[0] == 1 ? address : 0;
}

}  // namespace memprof::unwind
