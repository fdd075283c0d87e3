#include "elf_image.h"

#include <elf.h>

#include <limits>

#include "memprof/base/invariant.h"

namespace memprof::symbols {
namespace {

constexpr std::uint64_t kHeadersSize = 4096;

template <typename FileHeader, typename SectionHeader>
ImageLayout lay_out(std::span<const ImagePart> sections, unsigned char elf_class) {
  using Size = decltype(SectionHeader::sh_size);
  std::vector<SectionHeader> headers(2);  // the null section, and that of the names
  std::string names(1, '\0');
  ImageLayout layout{.size = kHeadersSize};
  for (const ImagePart& section : sections) {
    headers.push_back({.sh_name = static_cast<std::uint32_t>(names.size()),
                       .sh_type = SHT_PROGBITS,
                       .sh_offset = static_cast<Size>(layout.size),
                       .sh_size = static_cast<Size>(section.size)});
    names += section.name + '\0';
    layout.offsets.push_back(layout.size);
    layout.size += round_up(section.size + kImagePadding, kImagePadding);
  }
  if (layout.size > std::numeric_limits<Size>::max()) {
    return {.size = UINT64_MAX};
  }
  headers[1] = {
      .sh_type = SHT_STRTAB,
      .sh_offset = static_cast<Size>(sizeof(FileHeader) + std::span(headers).size_bytes()),
      .sh_size = static_cast<Size>(names.size())};
  layout.headers.put(FileHeader{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, elf_class, ELFDATA2LSB, EV_CURRENT},
      .e_version = EV_CURRENT,
      .e_shoff = sizeof(FileHeader),
      .e_shentsize = sizeof(SectionHeader),
      .e_shnum = static_cast<std::uint16_t>(headers.size()),
      .e_shstrndx = 1});
  layout.headers.append(std::as_bytes(std::span(headers)));
  layout.headers.append_terminated(names, 1);
  invariant(layout.headers.size() <= kHeadersSize);
  return layout;
}

}  // namespace

ImageLayout lay_out_image(std::span<const ImagePart> sections, bool is_64_bit) {
  return is_64_bit ? lay_out<Elf64_Ehdr, Elf64_Shdr>(sections, ELFCLASS64)
                   : lay_out<Elf32_Ehdr, Elf32_Shdr>(sections, ELFCLASS32);
}

}  // namespace memprof::symbols
