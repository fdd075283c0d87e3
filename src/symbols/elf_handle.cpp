#include "elf_handle.h"

namespace memprof::symbols {

ElfHandle begin_elf(int fd) {
  [[maybe_unused]] static const unsigned once = elf_version(EV_CURRENT);
  ElfHandle elf(elf_begin(fd, ELF_C_READ, nullptr), &elf_end);
  if (elf && elf_kind(elf.get()) != ELF_K_ELF) {
    elf.reset();
  }
  return elf;
}

}  // namespace memprof::symbols
