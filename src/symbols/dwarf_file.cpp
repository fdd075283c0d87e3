#include "dwarf_file.h"

namespace memprof::symbols {

bool has_debug_info(const ElfFile& file) {
  return file.section(".debug_info") != nullptr || file.section(".zdebug_info") != nullptr;
}

const ElfFile& dwarf_holder(const BinaryFiles& files) {
  return files.debug && has_debug_info(*files.debug) ? *files.debug : files.image;
}

DwarfFile::DwarfFile(const BinaryFiles& files) {
  const ElfFile& holder = dwarf_holder(files);
  if (files.supplement) {
    supplement_ = begin(*files.supplement);
  }
  // Left without its supplement, libdw would open whatever path the file names, unchecked.
  if (holder.section(".gnu_debugaltlink") != nullptr && !supplement_.dwarf) {
    return;
  }
  main_ = begin(holder);
  if (main_.dwarf && supplement_.dwarf) {
    dwarf_setalt(main_.dwarf.get(), supplement_.dwarf.get());
  }
}

DwarfFile::Handles DwarfFile::begin(const ElfFile& file) {
  Handles handles;
  if (const std::shared_ptr<const Descriptor> descriptor = file.descriptor()) {
    handles.elf = begin_elf(descriptor->get());
    if (handles.elf) {
      // This reads and inflates every debug section, so the descriptor is not needed again.
      handles.dwarf.reset(dwarf_begin_elf(handles.elf.get(), DWARF_C_READ, nullptr));
      elf_cntl(handles.elf.get(), ELF_C_FDDONE);
    }
  }
  return handles;
}

}  // namespace memprof::symbols
