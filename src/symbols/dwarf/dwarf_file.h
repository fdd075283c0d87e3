#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "entry_walker.h"
#include "memprof/symbols/binary.h"
#include "memprof/symbols/unit_index.h"
#include "section_reader.h"

namespace memprof::symbols {

// What a unit defines, in four bytes a definition, so that a search can pass the unit by without
// having it in memory. It may claim too much, never too little.
class UnitSummary {
 public:
  // The sections that names and addresses may be in.
  struct Tables {
    Bytes strings;
    Bytes string_offsets;
    Bytes addresses;
  };

  static std::uint32_t record_key(std::string_view name);
  static std::uint32_t variable_key(std::uint64_t address);

  UnitSummary() = default;  // claims everything
  // The walker is at the unit's top entry.
  UnitSummary(EntryWalker& walker, const Tables& tables);

  bool may_define(std::uint32_t key) const;

 private:
  std::vector<std::uint32_t> keys_;  // sorted
  bool is_complete_ = false;
};

bool has_debug_info(const ElfFile& file);

// The file that holds a binary's DWARF, if any does: its debug file, or else the image.
const ElfFile& dwarf_holder(const BinaryFiles& files);

class DwarfFile;

struct DwarfUnit {
  DwarfFile& file;
  Die top;
  Bytes bytes;  // in the image; from its header on
  bool is_in_debug_types = false;
  bool refers_outside = true;
  UnitSummary summary;
  std::optional<UnitIndex> index;
  bool has_location_lists = false;
};

// The DWARF of one ELF file, of which only the units that are asked for take memory.
//
// libdw wants each section whole, but reads a unit only when it is led there. So it is given an ELF
// image in an anonymous mapping, where the three largest sections are mostly untouched pages. Each
// of those is a run of contributions, one a unit, that start with their lengths.
//
// Opening streams through .debug_info once, and keeps of each unit its top entry, which says what
// code it has, and a summary of what it defines. index() fills in the rest of a unit and its line
// table. A unit that may refer to others (after dwz or link-time optimisation) needs them all.
class DwarfFile {
 public:
  // Both outlive this. There are no units if the debug info is missing or cannot be read.
  explicit DwarfFile(const ElfFile& file, DwarfFile* supplement = nullptr);

  std::deque<DwarfUnit>& units() { return units_; }
  // Null if the file has changed since it was opened.
  const UnitIndex* index(DwarfUnit& unit);
  void load_location_lists(DwarfUnit& unit);

 private:
  struct ImageSection {
    SectionReader reader;
    std::span<std::byte> bytes;
    std::vector<bool> has_block;
    std::vector<std::uint64_t> starts{0};  // of the contributions found so far, and of the next

    // Fills in the blocks that hold those bytes.
    bool load(std::uint64_t offset = 0, std::uint64_t size = UINT64_MAX);
    bool load_contribution_at(std::uint64_t offset);
    // Finds where the next contribution ends, and reads it. Empty after the last, or at damage.
    std::span<std::byte> read_next(std::vector<std::byte>& buffer);
  };

  struct Skimmed {
    std::uint64_t size = 0;
    bool refers_outside = false;
    UnitSummary summary;
  };

  template <typename FileHeader, typename SectionHeader>
  bool map_image(unsigned char elf_class);
  void skim_units(std::mutex& mutex, std::map<std::uint64_t, Skimmed>& skimmed);
  void list_units(std::map<std::uint64_t, Skimmed> skimmed);
  bool load_all_units();

  std::map<std::string, ImageSection> sections_;  // by what follows ".debug_"
  std::shared_ptr<std::byte> image_;
  std::size_t image_size_ = 0;
  unsigned workers_ = 1;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, &elf_end};
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_{nullptr, &dwarf_end};
  std::optional<EntryWalker> walker_;
  std::deque<DwarfUnit> units_;
};

}  // namespace memprof::symbols
