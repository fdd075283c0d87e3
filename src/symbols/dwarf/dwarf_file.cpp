#include "dwarf_file.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include <dwarf.h>

#include "leb128.h"
#include "memprof/base/invariant.h"
#include "memprof/base/parallel.h"
#include "regular_file.h"

namespace memprof::symbols {
namespace {

// The sections that are loaded whole: those that skimming needs, and those that load meanwhile.
constexpr auto kSkimmingTables = std::to_array({"abbrev", "str", "str_offsets", "addr"});
constexpr auto kOtherTables = std::to_array({"line_str", "loc", "ranges", "rnglists", "types"});
constexpr std::uint64_t kBlockSize = 64 << 10;
constexpr std::uint64_t kSmallestForThreads = 2 << 20;
constexpr std::uint64_t kHeadersSize = 4096;
constexpr std::uint64_t kLongestLengthField = 12;

// Of a unit or a line table, from the length that it starts with.
std::uint64_t size_from_length(Bytes start) {
  ByteCursor cursor(start);
  const std::uint64_t length = cursor.read<std::uint32_t>();
  return length != DWARF3_LENGTH_64_BIT
             ? 4 + length
             : kLongestLengthField + std::min(cursor.read<std::uint64_t>(), UINT64_MAX / 2);
}

Bytes from_offset(Bytes section, std::uint64_t offset) {
  return section.subspan(std::min(offset, section.size()));
}

// The unit's own part of a table, which an attribute of its top entry points to.
Bytes part_of(Bytes table, const EntryWalker& top, unsigned base) {
  const auto offset = top.attribute(base);
  return offset ? from_offset(table, number_in(offset->value)) : Bytes();
}

std::optional<std::uint64_t> element_of(Bytes table, std::uint64_t index, std::uint8_t size) {
  ByteCursor cursor(table);
  cursor.take(index, size);
  const std::uint64_t element = number_in(cursor.take(size));
  return cursor.ok() ? std::optional(element) : std::nullopt;
}

// Nothing if it takes libdw to tell.
std::optional<std::string_view> name_of(const EntryWalker& entry, const UnitSummary::Tables& own) {
  const auto name = entry.attribute(DW_AT_name);
  if (!name) {
    const bool inherits = entry.has(DW_AT_specification) || entry.has(DW_AT_abstract_origin);
    return inherits ? std::nullopt : std::optional("");
  }
  std::optional<std::uint64_t> offset;
  if (name->form == DW_FORM_string) {
    return text_before_nul(name->value);
  }
  if (name->form == DW_FORM_strp) {
    offset = number_in(name->value);
  } else if (name->form >= DW_FORM_strx1 && name->form <= DW_FORM_strx4) {
    offset = element_of(own.string_offsets, number_in(name->value), entry.offset_size());
  }
  return offset ? std::optional(text_before_nul(from_offset(own.strings, *offset))) : std::nullopt;
}

}  // namespace

bool has_debug_info(const ElfFile& file) {
  return file.section(".debug_info") != nullptr || file.section(".zdebug_info") != nullptr;
}

const ElfFile& dwarf_holder(const BinaryFiles& files) {
  return files.debug && has_debug_info(*files.debug) ? *files.debug : files.image;
}

bool DwarfFile::ImageSection::load(std::uint64_t offset, std::uint64_t size) {
  const std::uint64_t end =
      offset < bytes.size() ? offset + std::min(size, bytes.size() - offset) : 0;
  for (std::uint64_t block = offset / kBlockSize; block * kBlockSize < end; ++block) {
    const auto rest = bytes.subspan(block * kBlockSize);
    if (!has_block[block] &&
        !reader.read(block * kBlockSize, rest.first(std::min(kBlockSize, rest.size())))) {
      return false;
    }
    has_block[block] = true;
  }
  return true;
}

bool DwarfFile::ImageSection::load_contribution_at(std::uint64_t offset) {
  const auto end = std::ranges::upper_bound(starts, offset);
  // Padding or damage ends the run early, and what follows it may still be sound.
  return end == starts.end() ? load(offset) : load(end[-1], end[0] - end[-1]);
}

std::span<std::byte> DwarfFile::ImageSection::read_next(std::vector<std::byte>& buffer) {
  const std::uint64_t start = starts.back();
  buffer.resize(std::max(buffer.size(), kLongestLengthField));
  if (bytes.size() - start < kLongestLengthField ||
      !reader.read(start, std::span(buffer).first(kLongestLengthField))) {
    return {};
  }
  const std::uint64_t size = std::min(size_from_length(buffer), bytes.size() - start);
  if (size < kLongestLengthField || size > kMaxTableSize) {
    return {};
  }
  buffer.resize(std::max(buffer.size(), size));
  const auto contribution = std::span(buffer).first(size);
  if (!reader.read(start + kLongestLengthField, contribution.subspan(kLongestLengthField))) {
    return {};
  }
  starts.push_back(start + size);
  return contribution;
}

DwarfFile::DwarfFile(const ElfFile& file, DwarfFile* supplement) {
  const auto add = [&](const char* name) { sections_.emplace(name, ImageSection{{file, name}}); };
  std::ranges::for_each(std::array{"info", "line", "loclists"}, add);
  std::ranges::for_each(kSkimmingTables, add);
  std::ranges::for_each(kOtherTables, add);
  if (!(file.is_64_bit() ? map_image<Elf64_Ehdr, Elf64_Shdr>(ELFCLASS64)
                         : map_image<Elf32_Ehdr, Elf32_Shdr>(ELFCLASS32))) {
    return;
  }
  workers_ = image_size_ >= kSmallestForThreads ? usable_cpu_count() : 1;
  parallel_for(kSkimmingTables.size(), workers_,
               [&](unsigned, std::size_t table) { sections_.at(kSkimmingTables[table]).load(); });
  std::mutex mutex;
  std::map<std::uint64_t, Skimmed> skimmed;
  // Two threads skim, so that one can inflate a unit while the other walks the last.
  parallel_for(3, workers_, [&](unsigned, std::size_t job) {
    if (job != 1) {
      return skim_units(mutex, skimmed);
    }
    std::ranges::for_each(kOtherTables, [&](const char* name) { sections_.at(name).load(); });
    std::vector<std::byte> buffer;
    for (const char* name : {"line", "loclists"}) {
      while (!sections_.at(name).read_next(buffer).empty()) {
      }
    }
  });
  // Damage may have ended a walk early, and only the checksum can tell.
  if (!std::ranges::all_of(sections_, [](auto& each) { return each.second.reader.is_intact(); })) {
    return;
  }
  walker_.emplace(sections_.at("abbrev").bytes);
  elf_.reset(elf_memory(reinterpret_cast<char*>(image_.get()), image_size_));
  dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  if (dwarf_ && supplement != nullptr) {
    if (!supplement->dwarf_ || !supplement->load_all_units()) {
      return;
    }
    dwarf_setalt(dwarf_.get(), supplement->dwarf_.get());
  }
  list_units(std::move(skimmed));
}

template <typename FileHeader, typename SectionHeader>
bool DwarfFile::map_image(unsigned char elf_class) {
  using Size = decltype(SectionHeader::sh_size);
  std::vector<SectionHeader> headers(2);  // the null section, and that of the names
  std::string names(1, '\0');
  image_size_ = kHeadersSize;
  for (const auto& [name, section] : sections_) {
    headers.push_back({.sh_name = static_cast<std::uint32_t>(names.size()),
                       .sh_type = SHT_PROGBITS,
                       .sh_offset = static_cast<Size>(image_size_),
                       .sh_size = static_cast<Size>(section.reader.size())});
    names += ".debug_" + name + '\0';
    image_size_ += round_up(section.reader.size(), kHeadersSize);
  }
  if (image_size_ > std::numeric_limits<Size>::max()) {
    return false;
  }
  headers[1] = {
      .sh_type = SHT_STRTAB,
      .sh_offset = static_cast<Size>(sizeof(FileHeader) + std::span(headers).size_bytes()),
      .sh_size = static_cast<Size>(names.size())};
  ByteBuffer start;
  start.put(FileHeader{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, elf_class, ELFDATA2LSB, EV_CURRENT},
      .e_version = EV_CURRENT,
      .e_shoff = sizeof(FileHeader),
      .e_shentsize = sizeof(SectionHeader),
      .e_shnum = static_cast<std::uint16_t>(headers.size()),
      .e_shstrndx = 1});
  start.append(std::as_bytes(std::span(headers)));
  start.append_terminated(names, 1);
  invariant(start.size() <= kHeadersSize);

  void* const mapping = ::mmap(nullptr, image_size_, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    return false;
  }
  image_.reset(static_cast<std::byte*>(mapping),
               [size = image_size_](std::byte* image) { ::munmap(image, size); });
  // With huge pages, the top entries alone would fill it.
  ::madvise(mapping, image_size_, MADV_NOHUGEPAGE);
  std::ranges::copy(start.bytes(), image_.get());
  std::byte* next = image_.get() + kHeadersSize;
  for (auto& [name, section] : sections_) {
    section.bytes = {next, section.reader.size()};
    section.has_block.resize(section.bytes.size() / kBlockSize + 1);
    next += round_up(section.bytes.size(), kHeadersSize);
  }
  return true;
}

void DwarfFile::skim_units(std::mutex& mutex, std::map<std::uint64_t, Skimmed>& skimmed) {
  ImageSection& info = sections_.at("info");
  const UnitSummary::Tables tables{sections_.at("str").bytes, sections_.at("str_offsets").bytes,
                                   sections_.at("addr").bytes};
  EntryWalker walker(sections_.at("abbrev").bytes);
  std::vector<std::byte> buffer;
  while (true) {
    std::unique_lock lock(mutex);
    const std::uint64_t offset = info.starts.back();
    const Bytes unit = info.read_next(buffer);
    if (unit.empty()) {
      return;
    }
    Skimmed& found = skimmed[offset];
    lock.unlock();
    walker.start(unit);
    const bool has_top = walker.next();
    std::copy(unit.data(), has_top ? walker.entry_end() : unit.data() + unit.size(),
              &info.bytes[offset]);
    found = {unit.size(), walker.refers_outside(),
             has_top ? UnitSummary(walker, tables) : UnitSummary()};
  }
}

void DwarfFile::list_units(std::map<std::uint64_t, Skimmed> skimmed) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die top;
  while (dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &top, nullptr) == 0) {
    if (top.addr == nullptr) {  // a version or type of unit that libdw does not know
      continue;
    }
    const std::uint64_t offset = dwarf_dieoffset(&top) - dwarf_cuoffset(&top);
    const Bytes types = sections_.at("types").bytes;
    if (top.addr >= types.data() && top.addr < types.data() + types.size()) {
      const Bytes rest = types.subspan(offset);
      units_.push_back(
          {*this, Die(top), rest.first(std::min(rest.size(), size_from_length(rest))), true});
    } else if (const auto found = skimmed.find(offset); found != skimmed.end()) {
      auto& [size, refers_outside, summary] = found->second;
      units_.push_back({*this, Die(top), sections_.at("info").bytes.subspan(offset, size), false,
                        refers_outside, std::move(summary)});
    }
  }
}

bool DwarfFile::load_all_units() {
  return sections_.at("info").load() && sections_.at("line").load();
}

void DwarfFile::load_location_lists(DwarfUnit& unit) {
  if (index(unit) == nullptr || std::exchange(unit.has_location_lists, true)) {
    return;
  }
  for (walker_->start(unit.bytes, unit.is_in_debug_types); walker_->next();) {
    const auto list =
        walker_->attribute(walker_->depth() == 0 ? DW_AT_loclists_base : DW_AT_location);
    if (list && list->form == DW_FORM_sec_offset) {
      sections_.at("loclists").load_contribution_at(number_in(list->value));
    }
  }
}

const UnitIndex* DwarfFile::index(DwarfUnit& unit) {
  invariant(&unit.file == this);
  if (!unit.index && (!unit.refers_outside || load_all_units())) {
    const std::uint64_t line_table = unit.top.number(DW_AT_stmt_list).value_or(UINT64_MAX);
    parallel_for(2, unit.refers_outside ? 1 : workers_, [&](unsigned, std::size_t job) {
      if (job == 1) {
        sections_.at("line").load_contribution_at(line_table);
      } else if (unit.refers_outside ||
                 sections_.at("info").load_contribution_at(unit.top.offset())) {
        walker_->start(unit.bytes, unit.is_in_debug_types);
        unit.index.emplace(unit.top, *walker_);
      }
    });
    if (sections_.at("line").reader.failed()) {
      unit.index.reset();
    }
  }
  return unit.index ? &*unit.index : nullptr;
}

std::uint32_t UnitSummary::record_key(std::string_view name) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(name));
}

std::uint32_t UnitSummary::variable_key(std::uint64_t address) {
  return static_cast<std::uint32_t>(address);
}

UnitSummary::UnitSummary(EntryWalker& walker, const Tables& tables) : is_complete_(true) {
  const Tables own{tables.strings, part_of(tables.string_offsets, walker, DW_AT_str_offsets_base),
                   part_of(tables.addresses, walker, DW_AT_addr_base)};
  while (is_complete_ && walker.next()) {
    if (walker.defines_record()) {
      const auto name = name_of(walker, own);
      is_complete_ = name.has_value();
      keys_.push_back(record_key(name.value_or("")));
    }
    const auto location =
        walker.tag() == DW_TAG_variable ? walker.attribute(DW_AT_location) : std::nullopt;
    if (!location || location->form != DW_FORM_block) {
      continue;
    }
    // These are the first operations that Die::static_place() accepts.
    ByteCursor expression(location->value);
    const auto operation = expression.read<std::uint8_t>();
    if (operation == DW_OP_addr || operation == DW_OP_const4u || operation == DW_OP_const8u) {
      keys_.push_back(variable_key(expression.read<std::uint32_t>()));
    } else if (operation == DW_OP_addrx || operation == DW_OP_constx ||
               operation == DW_OP_GNU_addr_index || operation == DW_OP_GNU_const_index) {
      const auto address =
          element_of(own.addresses, read_leb128(expression), walker.address_size());
      is_complete_ = address.has_value();
      keys_.push_back(variable_key(address.value_or(0)));
    }
  }
  std::ranges::sort(keys_);
}

bool UnitSummary::may_define(std::uint32_t key) const {
  return !is_complete_ || std::ranges::binary_search(keys_, key);
}

}  // namespace memprof::symbols
