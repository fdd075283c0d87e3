#pragma once

#include <memory>

#include <libelf.h>

namespace memprof::symbols {

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

// A libelf handle that reads from `fd` as it needs to, or null. It does not map the file, because
// touching a mapping of a file that has since been cut short raises SIGBUS.
ElfHandle begin_elf(int fd);

}  // namespace memprof::symbols
