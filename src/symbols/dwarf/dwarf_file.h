#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "entry_walker.h"
#include "memprof/symbols/binary.h"
#include "memprof/symbols/unit_index.h"
#include "section_reader.h"
#include "split/split_units.h"
#include "unit_summary.h"

namespace memprof::symbols {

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
  std::unique_ptr<Skeleton> skeleton;  // if the unit's entries are in another file
  bool awaits_summary = false;         // of those entries
  // Its own, or those of its split unit and then of the type units that came with that.
  std::vector<UnitIndex> indexes;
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
// Of split DWARF the file has only skeletons, and index() follows one to its unit.
class DwarfFile {
 public:
  // The arguments outlive this. There are no units if the debug info cannot be read. Whatever
  // cannot be read, now or later, is added to `faults`.
  DwarfFile(const ElfFile& file, const SplitPlaces& places, std::set<DebugFault>& faults,
            DwarfFile* supplement = nullptr);

  std::deque<DwarfUnit>& units() { return units_; }
  bool may_define(DwarfUnit& unit, std::uint32_t key);
  // Empty if the file has changed since it was opened.
  std::span<const UnitIndex> index(DwarfUnit& unit);
  // Notes a fault if the unit's line table cannot be read.
  void check_lines(const DwarfUnit& unit);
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
    std::uint64_t listing_cost = 0;
    std::optional<std::uint64_t> skeleton_attribute_list;  // its offset in the abbreviations
  };

  bool check_sections();
  bool map_image();
  void skim_units(std::mutex& mutex, std::map<std::uint64_t, Skimmed>& skimmed);
  bool is_affordable(const std::map<std::uint64_t, Skimmed>& skimmed);
  void list_units(std::map<std::uint64_t, Skimmed> skimmed);
  bool load_all_units();

  const ElfFile& file_;
  std::set<DebugFault>& faults_;
  SplitUnits split_units_;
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
