#include "memprof/symbols/frame_table.h"

#include <elf.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "dwarf/section_reader.h"

namespace memprof::symbols {
namespace {

std::optional<unwind::Architecture> architecture_of(const ElfFile& file) {
  if (!file.is_64_bit() || (file.machine() != EM_X86_64 && file.machine() != EM_AARCH64)) {
    return std::nullopt;
  }
  return file.machine() == EM_X86_64 ? unwind::kX86 : unwind::kArm64;
}

}  // namespace

FrameTable::Section FrameTable::read_eh_frame(const ElfFile& file) {
  if (const ElfSection* section = file.section(".eh_frame")) {
    Section found{.address = section->address, .bytes = file.read(*section)};
    if (const ElfSection* header = file.is_64_bit() ? file.section(".eh_frame_hdr") : nullptr) {
      found.header_address = header->address;
      found.header = file.read(*header);
      if (!unwind::is_searchable({found.header, found.header_address})) {
        found.header.clear();
      }
    }
    return found;
  }
  // With no section headers, .eh_frame_hdr says where it starts and a zero entry ends it.
  const std::optional<std::uint64_t> header_address = file.frame_header_address();
  if (!header_address) {
    return {};
  }
  const std::vector<std::byte> bytes = file.read(*header_address, 12);
  const unwind::TableBytes header{bytes, *header_address};
  const std::uint64_t address = unwind::section_of_header(
      {.reader = header.reader(), .is_64_bit = file.is_64_bit()}, *header_address);
  return address != 0 ? Section{.address = address, .bytes = file.read(address, UINT64_MAX)}
                      : Section{};
}

FrameTable::FrameTable(const ElfFile& file, const ElfFile* debug)
    : architecture_(architecture_of(file)),
      sections_{read_eh_frame(file),
                Section{.is_debug_frame = true,
                        .bytes = read_debug_section(debug != nullptr ? *debug : file, "frame")}} {
  for (Section& section : sections_) {
    if (!section.header.empty()) {
      continue;
    }
    const unwind::TableBytes bytes{section.bytes, section.address};
    const unwind::FrameSection table{bytes.reader(), section.is_debug_frame, file.is_64_bit()};
    unwind::FrameEntry entry;
    for (std::uint64_t at = section.address; unwind::read_next_entry(table, at, entry);) {
      if (entry.end != 0) {
        section.entries.push_back(entry);
      }
    }
    // Entries are nearly in order already, which suits a merge sort.
    std::ranges::stable_sort(section.entries, {}, &unwind::FrameEntry::start);
  }
}

unwind::FrameEntry FrameTable::Section::find(std::uint64_t code) const {
  if (header.empty()) {
    return unwind::search_entries(entries, code);
  }
  const auto copy = [](const void* context, std::uint64_t from, void* to, std::size_t count) {
    const auto& self = *static_cast<const Section*>(context);
    const unwind::TableBytes table = from - self.header_address < self.header.size()
                                         ? unwind::TableBytes{self.header, self.header_address}
                                         : unwind::TableBytes{self.bytes, self.address};
    return table.reader().copy(&table, from, to, count);
  };
  return unwind::search_header({.reader = {copy, this}}, header_address, code);
}

std::optional<AddressRange> FrameTable::find(std::uint64_t address) const {
  for (const Section& section : sections_) {
    if (const auto entry = section.find(address); entry.end != 0) {
      return AddressRange{entry.start, entry.end};
    }
  }
  return std::nullopt;
}

unwind::FrameRule FrameTable::rule_at(std::uint64_t address) const {
  for (const Section& section : sections_) {
    const auto entry = section.find(address);
    if (entry.end != 0 && architecture_) {
      const unwind::TableBytes bytes{section.bytes, section.address};
      return unwind::read_frame_rule({bytes.reader(), section.is_debug_frame}, *architecture_,
                                     entry, address);
    }
  }
  return {};
}

unwind::FrameRule frame_rule_at(const ElfFile& file, const FrameTable& table,
                                std::uint64_t address) {
  using unwind::FrameRule;
  using namespace std::string_view_literals;
  const FrameRule rule = table.rule_at(address);
  if (rule.kind != FrameRule::kNone || !table.architecture()) {
    return rule;
  }
  // Each calls rt_sigreturn. As with any return address, `address` is just before.
  const std::string_view returning = table.architecture() == unwind::kX86
                                         ? "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv
                                         : "\x68\x11\x80\xd2\x01\0\0\xd4"sv;
  if (std::ranges::equal(file.read(address + 1, returning.size()),
                         std::as_bytes(std::span(returning)))) {
    return {.kind = FrameRule::kSignal};
  }
  const std::vector<std::byte> header = file.read_at_offset(0, sizeof(Elf64_Ehdr));
  const std::uint64_t entry = ByteCursor(header).read<Elf64_Ehdr>().e_entry;
  const bool is_entry = entry != 0 && address - entry < unwind::kEntryCodeBytes &&
                        file.frame_header_address() && !table.find(entry);
  return is_entry ? FrameRule{.kind = FrameRule::kOutermost} : rule;
}

}  // namespace memprof::symbols
