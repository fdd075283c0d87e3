#include "memprof/symbols/frame_table.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "leb128.h"

// The format is that of the Linux Standard Base, "Exception Frames". libdw splits it into entries,
// but leaves the pointers in them encoded.
namespace memprof::symbols {
namespace {

constexpr std::uint8_t kPointerFormatMask = 0x0f;

// Reads DW_EH_PE_* values from bytes that are loaded at a known address.
class PointerReader {
 public:
  PointerReader(Bytes bytes, std::uint64_t address, bool is_64_bit)
      : cursor_(bytes), end_address_(address + bytes.size()), is_64_bit_(is_64_bit) {}

  bool ok() const { return cursor_.ok() && understood_; }
  std::uint8_t byte() { return cursor_.read<std::uint8_t>(); }

  // The number as stored, whatever it is relative to.
  std::uint64_t number(std::uint8_t encoding) {
    switch (encoding & kPointerFormatMask) {
      case DW_EH_PE_absptr:
        return is_64_bit_ ? widened<std::uint64_t>() : widened<std::uint32_t>();
      case DW_EH_PE_uleb128:
        return read_leb128(cursor_);
      case DW_EH_PE_udata2:
        return widened<std::uint16_t>();
      case DW_EH_PE_sdata2:
        return widened<std::int16_t>();
      case DW_EH_PE_udata4:
        return widened<std::uint32_t>();
      case DW_EH_PE_sdata4:
        return widened<std::int32_t>();
      case DW_EH_PE_udata8:
      case DW_EH_PE_sdata8:
        return widened<std::uint64_t>();
      default:
        understood_ = false;
        return 0;
    }
  }

  std::uint64_t address(std::uint8_t encoding) {
    const int base = encoding & ~kPointerFormatMask;
    understood_ = understood_ && (base == DW_EH_PE_absptr || base == DW_EH_PE_pcrel);
    const std::uint64_t here = end_address_ - cursor_.rest().size();
    const std::uint64_t value = number(encoding) + (base == DW_EH_PE_pcrel ? here : 0);
    return is_64_bit_ ? value : static_cast<std::uint32_t>(value);
  }

 private:
  template <typename T>
  std::uint64_t widened() {
    return static_cast<std::uint64_t>(cursor_.read<T>());
  }

  ByteCursor cursor_;
  std::uint64_t end_address_;
  bool is_64_bit_;
  bool understood_ = true;
};

// How the entries that share a CIE store their code's address.
std::optional<std::uint8_t> read_encoding(const Dwarf_CIE& cie, bool is_64_bit) {
  const std::string_view letters = cie.augmentation;
  std::uint8_t encoding = DW_EH_PE_absptr;
  if (!letters.starts_with('z')) {
    return letters.empty() ? std::optional(encoding) : std::nullopt;
  }
  PointerReader data(std::as_bytes(std::span(cie.augmentation_data, cie.augmentation_data_size)), 0,
                     is_64_bit);
  for (const char letter : letters.substr(1)) {
    if (letter == 'R') {
      encoding = data.byte();
    } else if (letter == 'L') {
      data.byte();
    } else if (letter == 'P') {
      data.number(data.byte());
    } else if (letter != 'S' && letter != 'B' && letter != 'G') {  // these carry no data
      return std::nullopt;
    }
  }
  return data.ok() ? std::optional(encoding) : std::nullopt;
}

std::optional<AddressRange> read_bounds(PointerReader entry, std::uint8_t encoding) {
  AddressRange bounds;
  bounds.start = entry.address(encoding);
  bounds.end = bounds.start + entry.number(encoding);
  // An entry for code that the linker dropped starts at zero.
  const bool is_real = entry.ok() && bounds.start != 0 && bounds.start < bounds.end;
  return is_real ? std::optional(bounds) : std::nullopt;
}

struct FrameSection {
  std::uint64_t address = 0;
  std::vector<std::byte> bytes;
};

FrameSection read_frame_section(const ElfFile& file) {
  if (const ElfSection* section = file.section(".eh_frame")) {
    return {section->address, file.read(*section)};
  }
  // With no section headers, .eh_frame_hdr says where it starts and a zero entry ends it.
  const std::optional<std::uint64_t> header_address = file.frame_header_address();
  if (!header_address) {
    return {};
  }
  const std::vector<std::byte> bytes = file.read(*header_address, 12);
  PointerReader header(bytes, *header_address, file.is_64_bit());
  const std::array<std::uint8_t, 4> version_and_encodings{header.byte(), header.byte(),
                                                          header.byte(), header.byte()};
  const std::uint64_t address = header.address(version_and_encodings[1]);
  if (!header.ok() || version_and_encodings[0] != 1) {
    return {};
  }
  return {address, file.read(address, UINT64_MAX)};
}

}  // namespace

FrameTable::FrameTable(const ElfFile& file) {
  FrameSection section = read_frame_section(file);
  Elf_Data data{.d_buf = section.bytes.data(), .d_size = section.bytes.size()};
  std::array<unsigned char, EI_NIDENT> identity{};
  identity[EI_CLASS] = file.is_64_bit() ? ELFCLASS64 : ELFCLASS32;
  identity[EI_DATA] = ELFDATA2LSB;

  std::unordered_map<Dwarf_Off, std::optional<std::uint8_t>> encodings_by_cie;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off offset = 0, next = 0;
       dwarf_next_cfi(identity.data(), &data, true, offset, &next, &entry) == 0 && next > offset;
       offset = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      encodings_by_cie[offset] = read_encoding(entry.cie, file.is_64_bit());
      continue;
    }
    const auto cie = encodings_by_cie.find(entry.fde.CIE_pointer);
    if (cie == encodings_by_cie.end() || !cie->second) {
      continue;
    }
    const Bytes body = std::as_bytes(std::span(entry.fde.start, entry.fde.end));
    const auto position = static_cast<std::uint64_t>(body.data() - section.bytes.data());
    if (const auto bounds =
            read_bounds({body, section.address + position, file.is_64_bit()}, *cie->second)) {
      functions_.push_back(*bounds);
    }
  }
  // Entries are nearly in order already, which suits a merge sort.
  std::ranges::stable_sort(functions_, {}, &AddressRange::start);
}

std::optional<AddressRange> FrameTable::find(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &AddressRange::start);
  if (after == functions_.begin() || address >= std::prev(after)->end) {
    return std::nullopt;
  }
  return *std::prev(after);
}

}  // namespace memprof::symbols
