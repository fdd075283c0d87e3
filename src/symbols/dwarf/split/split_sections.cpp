#include "split_sections.h"

#include <utility>

#include "dwarf/debug_faults.h"
#include "dwarf/section_reader.h"

namespace memprof::symbols {

SplitSections::SplitSections() {
  for (const char* name : kNames) {
    bytes_.try_emplace(name);
  }
}

std::uint64_t SplitSections::size() const {
  std::uint64_t size = 0;
  for (const auto& [name, bytes] : bytes_) {
    size += bytes.size();
  }
  return size;
}

// Each type unit may have a section of its own, with the same name as the others.
SplitResult read_split_object(const ElfFile& file, std::uint64_t id) {
  SplitSections sections;
  for (const std::string name : SplitSections::kNames) {
    const std::string plain = ".debug_" + name + ".dwo";
    const std::string gnu_style = ".zdebug_" + name + ".dwo";
    for (const ElfSection& section : file.sections()) {
      if (section.name != plain && section.name != gnu_style) {
        continue;
      }
      SectionReader reader(file, &section);
      if (sections.size() + reader.size() > most_expanded_size(file)) {
        return too_large(file);
      }
      if (!reader.append_to(sections[name])) {
        return *reader.fault();
      }
    }
  }
  return checked_split_unit(std::move(sections), file, id);
}

SplitResult checked_split_unit(SplitSections sections, const ElfFile& file, std::uint64_t id) {
  if (sections["info"].empty()) {
    return DebugFault{file.path(), "it is cut short, or is not split debug info", kRestoreRemedy};
  }
  bool has_any_id = false;
  bool has_id = false;
  bool is_damaged = false;
  std::uint64_t cost = 0;
  sections.for_each_top([&](EntryWalker& walker) {
    cost += walker.listing_cost();
    if (const auto found = walker.met_damage() ? std::nullopt : walker.split_id()) {
      has_any_id = true;
      has_id |= found == id;
    }
    while (!walker.met_damage() && walker.next()) {
    }
    is_damaged |= walker.met_damage();
  });
  if (is_damaged || !has_any_id) {
    return damaged_section(file, ".debug_info.dwo");
  }
  if (cost > most_expanded_size(file)) {
    return too_large(file);
  }
  if (!has_id) {
    return from_another_build(file);
  }
  return sections;
}

}  // namespace memprof::symbols
