#include "dwarf_file.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <utility>

#include <dwarf.h>

#include "debug_faults.h"
#include "elf_image.h"
#include "memprof/base/invariant.h"
#include "memprof/base/parallel.h"
#include "memprof/base/text.h"
#include "regular_file.h"

namespace memprof::symbols {
namespace {

// The sections that are loaded whole: those that skimming needs, and those that load meanwhile.
constexpr auto kSkimmingTables = std::to_array({"abbrev", "str", "str_offsets", "addr"});
constexpr auto kOtherTables = std::to_array({"line_str", "loc", "ranges", "rnglists", "types"});
constexpr std::uint64_t kBlockSize = 64 << 10;
constexpr std::uint64_t kSmallestForThreads = 2 << 20;
constexpr std::size_t kSmallestUnitForThreads = 128 << 10;

}  // namespace

bool has_debug_info(const ElfFile& file) { return find_debug_section(file, "info") != nullptr; }

const ElfFile& dwarf_holder(const BinaryFiles& files) {
  return files.debug && has_debug_info(*files.debug) ? *files.debug : files.image;
}

bool DwarfFile::ImageSection::load(std::uint64_t offset, std::uint64_t size) {
  if (size >= bytes.size() && offset == 0 && std::ranges::count(has_block, true) == 0 &&
      reader.is_compressed()) {
    has_block.assign(has_block.size(), true);
    return reader.read(0, bytes);
  }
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
  return !reader.fault();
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

DwarfFile::DwarfFile(const ElfFile& file, const SplitPlaces& places, std::set<DebugFault>& faults,
                     DwarfFile* supplement)
    : file_(file), faults_(faults), split_units_(places, faults) {
  const auto add = [&](const char* name) {
    sections_.emplace(name, ImageSection{{file, find_debug_section(file, name)}});
  };
  std::ranges::for_each(std::array{"info", "line", "loclists"}, add);
  std::ranges::for_each(kSkimmingTables, add);
  std::ranges::for_each(kOtherTables, add);
  if (!check_sections() || !map_image()) {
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
  std::ranges::for_each(sections_, [](auto& each) { each.second.reader.is_intact(); });
  if (!check_sections()) {
    return;
  }
  walker_.emplace(sections_.at("abbrev").bytes);
  if (!is_affordable(skimmed)) {
    faults_.insert(too_large(file_));
    return;
  }
  // Before DWARF 5, libdw knows a skeleton by its having no children. Yet clang can give it a copy
  // of the inlined calls.
  for (const auto& [offset, unit] : skimmed) {
    if (unit.skeleton_attribute_list) {
      sections_.at("abbrev").bytes[*unit.skeleton_attribute_list - 1] = std::byte{DW_CHILDREN_no};
    }
  }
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

bool DwarfFile::check_sections() {
  for (const auto& [name, section] : sections_) {
    if (const auto& fault = section.reader.fault()) {
      faults_.insert(*fault);
      return false;
    }
  }
  return true;
}

bool DwarfFile::map_image() {
  std::vector<ImagePart> parts;
  parts.reserve(sections_.size());
  for (const auto& [name, section] : sections_) {
    parts.push_back({".debug_" + name, section.reader.size()});
  }
  const ImageLayout layout = lay_out_image(parts, file_.is_64_bit());
  if (layout.size > most_expanded_size(file_)) {
    faults_.insert(too_large(file_));
    return false;
  }
  image_size_ = layout.size;
  void* const mapping = ::mmap(nullptr, image_size_, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    faults_.insert({file_.path(), "there is no room for its " + size_text(image_size_),
                    "raise the limit on address space (ulimit -v)"});
    return false;
  }
  image_.reset(static_cast<std::byte*>(mapping),
               [size = image_size_](std::byte* image) { ::munmap(image, size); });
  // With huge pages, the top entries alone would fill it.
  ::madvise(mapping, image_size_, MADV_NOHUGEPAGE);
  std::ranges::copy(layout.headers.bytes(), image_.get());
  auto offset = layout.offsets.begin();
  for (auto& [name, section] : sections_) {
    section.bytes = {image_.get() + *offset++, section.reader.size()};
    section.has_block.resize(section.bytes.size() / kBlockSize + 1);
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
    if (skimmed.size() > most_expanded_size(file_) / EntryWalker::kLeastListingCost) {
      return;  // is_affordable() will refuse the file
    }
    Skimmed& found = skimmed[offset];
    lock.unlock();
    walker.start(unit);
    const bool has_top = walker.next();
    std::copy(unit.data(), has_top ? walker.entry_end() : unit.data() + unit.size(),
              &info.bytes[offset]);
    found = {.size = unit.size(),
             .refers_outside = walker.refers_outside(),
             .listing_cost = walker.listing_cost()};
    if (has_top && walker.has(DW_AT_GNU_dwo_name)) {
      found.skeleton_attribute_list = walker.attribute_list_offset();
    }
    if (has_top) {
      found.summary = UnitSummary(walker, tables);
    }
  }
}

bool DwarfFile::is_affordable(const std::map<std::uint64_t, Skimmed>& skimmed) {
  std::uint64_t cost = 0;
  for (const auto& [offset, unit] : skimmed) {
    cost += unit.listing_cost;
  }
  for_each_unit(sections_.at("types").bytes, [&](Bytes unit) {
    walker_->start(unit, true);
    walker_->next();
    cost += walker_->listing_cost();
  });
  return cost <= most_expanded_size(file_);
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
      units_.push_back(
          {*this, Die(top), sections_.at("info").bytes.subspan(offset, found->second.size), false,
           found->second.refers_outside, std::move(found->second.summary), Skeleton::of(Die(top))});
      units_.back().awaits_summary = units_.back().skeleton != nullptr;
      skimmed.erase(found);
    }
  }
  const ImageSection& info = sections_.at("info");
  if (!skimmed.empty() || info.bytes.size() - info.starts.back() >= kLongestLengthField) {
    faults_.insert(damaged_section(file_, ".debug_info"));
  }
}

bool DwarfFile::load_all_units() {
  return sections_.at("info").load() && sections_.at("line").load();
}

void DwarfFile::load_location_lists(DwarfUnit& unit) {
  if (index(unit).empty() || std::exchange(unit.has_location_lists, true)) {
    return;
  }
  for (walker_->start(unit.bytes, unit.is_in_debug_types); walker_->next();) {
    const auto list =
        walker_->attribute(walker_->depth() == 0 ? DW_AT_loclists_base : DW_AT_location);
    if (list && list->form == DW_FORM_sec_offset) {
      sections_.at("loclists").load_contribution_at(list->number());
    }
  }
}

bool DwarfFile::may_define(DwarfUnit& unit, std::uint32_t key) {
  if (std::exchange(unit.awaits_summary, false)) {
    unit.summary = split_units_.summarise(*unit.skeleton, sections_.at("addr").bytes);
  }
  return unit.summary.may_define(key);
}

std::span<const UnitIndex> DwarfFile::index(DwarfUnit& unit) {
  invariant(&unit.file == this);
  if (!unit.indexes.empty()) {
    return unit.indexes;
  }
  const std::uint64_t line_table = unit.top.number(DW_AT_stmt_list).value_or(UINT64_MAX);
  // libdw would follow the references to such a supplement within this file, to the wrong entries.
  const bool has_only_lines = file_.section(".debug_sup") != nullptr;
  if (!unit.refers_outside || load_all_units()) {
    const bool takes_threads = !unit.refers_outside && unit.bytes.size() >= kSmallestUnitForThreads;
    parallel_for(2, takes_threads ? workers_ : 1, [&](unsigned, std::size_t job) {
      if (job == 1) {
        sections_.at("line").load_contribution_at(line_table);
      } else if (unit.refers_outside ||
                 sections_.at("info").load_contribution_at(unit.top.offset())) {
        walker_->start(has_only_lines ? Bytes() : unit.bytes, unit.is_in_debug_types);
        unit.indexes.emplace_back(unit.top, *walker_);
      }
    });
  }
  if (!check_sections()) {
    unit.indexes.clear();
  } else if (has_only_lines) {
    faults_.insert({file_.path(), "its types are in a DWARF 5 supplement, which is not read",
                    "run dwz without --dwarf-5"});
  } else if (walker_->met_damage()) {
    faults_.insert(damaged_section(file_, ".debug_info"));
  } else if (unit.skeleton) {
    // Failing that, the skeleton still gives lines.
    if (auto indexes = split_units_.link(*unit.skeleton); !indexes.empty()) {
      unit.indexes = std::move(indexes);
    }
  }
  return unit.indexes;
}

void DwarfFile::check_lines(const DwarfUnit& unit) {
  Dwarf_Lines* lines = nullptr;
  std::size_t count = 0;
  if (unit.top.has(DW_AT_stmt_list) && dwarf_getsrclines(unit.top.raw(), &lines, &count) != 0) {
    faults_.insert(damaged_section(file_, ".debug_line"));
  }
}

}  // namespace memprof::symbols
