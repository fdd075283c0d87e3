#include "loader/program_symbols.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "memprof/freestanding/eligibility.h"
#include "runtime/system_call.h"

namespace memprof::agent {

template <typename Entry>
std::span<const Entry> ProgramSymbols::table_at(std::uint64_t offset, std::uint64_t bytes) const {
  if (offset > file_.size() || bytes > file_.size() - offset || offset % alignof(Entry) != 0) {
    return {};
  }
  return {reinterpret_cast<const Entry*>(file_.data() + offset), bytes / sizeof(Entry)};
}

ProgramSymbols::ProgramSymbols() {
  const char* const path = freestanding::was_started_through_loader()
                               ? pointer_to<const char>(getauxval(AT_EXECFN))
                               : "/proc/self/exe";
  const long fd = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (failed(fd)) {
    return;
  }
  const long bytes = system_call(SYS_lseek, fd, 0, SEEK_END);
  const long start = system_call(SYS_mmap, 0, bytes, PROT_READ, MAP_PRIVATE, fd, 0);
  system_call(SYS_close, fd);
  if (failed(start)) {
    return;
  }
  file_ = {pointer_to<const std::byte>(static_cast<std::uintptr_t>(start)),
           static_cast<std::size_t>(bytes)};
  for (const Elf64_Ehdr& header : table_at<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr))) {
    const auto sections = table_at<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    const auto table = std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
    if (table != sections.end() && table->sh_link < sections.size()) {
      symbols_ = table_at<Elf64_Sym>(table->sh_offset, table->sh_size);
      names_ = table_at<char>(sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size);
    }
  }
}

ProgramSymbols::~ProgramSymbols() {
  if (!file_.empty()) {
    system_call(SYS_munmap, file_.data(), file_.size());
  }
}

void* ProgramSymbols::function(std::string_view name) const {
  for (const Elf64_Sym& symbol : symbols_) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
        symbol.st_name + name.size() < names_.size() &&
        names_[symbol.st_name + name.size()] == '\0' &&
        std::string_view(&names_[symbol.st_name], name.size()) == name) {
      return pointer_to<void>(_r_debug.r_map->l_addr + symbol.st_value);
    }
  }
  return nullptr;
}

}  // namespace memprof::agent
