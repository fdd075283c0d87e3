#include "memprof/symbols/elf_file.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include <gelf.h>

#include "memprof/symbols/build_id.h"
#include "regular_file.h"

namespace memprof::symbols {
namespace {

// Linked files have a handful of each. The limits keep every lookup short in a damaged one.
constexpr std::size_t kMaxProgramHeaders = 1024;
constexpr std::size_t kMaxSections = 65536;
constexpr std::size_t kMaxSectionNameLength = 256;
constexpr std::size_t kMaxNoteRuns = 64;
constexpr std::uint64_t kMaxNoteRunSize = 65536;

struct NoteRun {
  std::uint64_t file_offset = 0;
  std::uint64_t size = 0;
  std::uint64_t alignment = 0;
};

std::optional<FileStamp> stamp_of(const Descriptor& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) {
    return std::nullopt;
  }
  return FileStamp{status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
                   status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

std::vector<GElf_Phdr> read_program_headers(Elf* elf) {
  std::size_t count = 0;
  if (elf_getphdrnum(elf, &count) != 0 || count > kMaxProgramHeaders) {
    return {};
  }
  std::vector<GElf_Phdr> headers(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (gelf_getphdr(elf, static_cast<int>(i), &headers[i]) == nullptr) {
      return {};
    }
  }
  return headers;
}

std::vector<ElfSection> read_sections(Elf* elf, std::vector<NoteRun>& notes) {
  std::size_t count = 0;
  std::size_t names = 0;
  if (elf_getshdrnum(elf, &count) != 0 || count > kMaxSections ||
      elf_getshdrstrndx(elf, &names) != 0) {
    return {};
  }
  std::vector<ElfSection> sections;
  for (std::size_t i = 0; i < count; ++i) {
    GElf_Shdr header;
    if (gelf_getshdr(elf_getscn(elf, i), &header) == nullptr) {
      return {};
    }
    const char* name = elf_strptr(elf, names, header.sh_name);
    sections.push_back({
        .name = name != nullptr ? std::string(name, ::strnlen(name, kMaxSectionNameLength)) : "",
        .type = header.sh_type,
        .link = header.sh_link,
        .flags = header.sh_flags,
        .address = header.sh_addr,
        .file_offset = header.sh_offset,
        .size = header.sh_size,
    });
    if (header.sh_type == SHT_NOTE) {
      notes.push_back({header.sh_offset, header.sh_size, header.sh_addralign});
    }
  }
  return sections;
}

}  // namespace

std::optional<ElfFile> ElfFile::open(const std::string& path) {
  return from_descriptor(open_regular_file(path), path);
}

// An anonymous file, so that libelf and we read it as we read any other.
std::optional<ElfFile> ElfFile::from_bytes(Bytes image) {
  Descriptor file(::memfd_create("elf", MFD_CLOEXEC));
  if (::write(file.get(), image.data(), image.size()) != std::ssize(image)) {
    return std::nullopt;
  }
  return from_descriptor(std::move(file), "");
}

std::optional<ElfFile> ElfFile::from_descriptor(Descriptor descriptor, std::string path) {
  const std::optional<FileStamp> stamp = stamp_of(descriptor);
  // Files in /proc claim to be empty, so this also keeps us from draining one such as kmsg.
  if (!stamp || stamp->size < sizeof(Elf32_Ehdr)) {
    return std::nullopt;
  }
  ElfFile file;
  file.descriptor_ = std::make_shared<const Descriptor>(std::move(descriptor));
  file.path_ = std::move(path);
  file.stamp_ = *stamp;
  if (!file.read_headers()) {
    return std::nullopt;
  }
  return file;
}

bool ElfFile::read_headers() {
  [[maybe_unused]] static const unsigned once = elf_version(EV_CURRENT);
  // It is not mapped, because touching a mapping of a file that has been cut short raises SIGBUS.
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(
      elf_begin(descriptor_->get(), ELF_C_READ, nullptr), &elf_end);
  GElf_Ehdr header;
  if (!elf || gelf_getehdr(elf.get(), &header) == nullptr ||
      header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return false;
  }
  machine_ = header.e_machine;
  is_64_bit_ = header.e_ident[EI_CLASS] == ELFCLASS64;

  // Sections come first because the program headers of a debug file may describe the original.
  std::vector<NoteRun> notes;
  sections_ = read_sections(elf.get(), notes);
  for (const GElf_Phdr& entry : read_program_headers(elf.get())) {
    if (entry.p_type == PT_LOAD) {
      segments_.push_back({entry.p_vaddr, entry.p_offset, entry.p_filesz, entry.p_memsz,
                           (entry.p_flags & PF_X) != 0, (entry.p_flags & PF_W) != 0});
    } else if (entry.p_type == PT_NOTE) {
      notes.push_back({entry.p_offset, entry.p_filesz, entry.p_align});
    } else if (entry.p_type == PT_GNU_EH_FRAME) {
      frame_header_address_ = entry.p_vaddr;
    }
  }

  for (std::size_t i = 0; i < std::min(notes.size(), kMaxNoteRuns) && build_id_.empty(); ++i) {
    const NoteRun& run = notes[i];
    build_id_ = build_id_in_notes(
        read_at_offset(run.file_offset, std::min(run.size, kMaxNoteRunSize)), run.alignment);
  }
  return true;
}

const ElfSection* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find_if(sections_, [&](const ElfSection& candidate) {
    return candidate.type != SHT_NOBITS && candidate.name == name;
  });
  return found != sections_.end() ? &*found : nullptr;
}

std::optional<std::uint64_t> ElfFile::address_at_offset(std::uint64_t file_offset) const {
  std::optional<std::uint64_t> in_bss;
  for (const Segment& segment : segments_) {
    if (file_offset < segment.file_offset) {
      continue;
    }
    const std::uint64_t distance = file_offset - segment.file_offset;
    if (distance < segment.file_size) {
      return segment.address + distance;
    }
    if (distance < segment.memory_size) {
      in_bss = segment.address + distance;
    }
  }
  return in_bss;
}

std::vector<std::byte> ElfFile::read(std::uint64_t address, std::uint64_t size) const {
  const auto segment = std::ranges::find_if(segments_, [&](const Segment& each) {
    return address >= each.address && address - each.address < each.file_size;
  });
  if (segment == segments_.end()) {
    return {};
  }
  const std::uint64_t distance = address - segment->address;
  return read_at_offset(segment->file_offset + distance,
                        std::min(size, segment->file_size - distance));
}

std::vector<std::byte> ElfFile::read(const ElfSection& section) const {
  if (section.type == SHT_NOBITS || section.size > std::min(stamp_.size, kMaxTableSize)) {
    return {};
  }
  std::vector<std::byte> bytes = read_at_offset(section.file_offset, section.size);
  if (bytes.size() != section.size) {
    return {};
  }
  return bytes;
}

std::vector<std::byte> ElfFile::read_at_offset(std::uint64_t file_offset,
                                               std::uint64_t size) const {
  const std::shared_ptr<const Descriptor> file = descriptor();
  if (!file || file_offset >= stamp_.size) {
    return {};
  }
  std::vector<std::byte> bytes(std::min({size, stamp_.size - file_offset, kMaxTableSize}));
  const ssize_t count = TEMP_FAILURE_RETRY(
      ::pread(file->get(), bytes.data(), bytes.size(), static_cast<off_t>(file_offset)));
  bytes.resize(count > 0 ? static_cast<std::size_t>(count) : 0);
  return bytes;
}

void ElfFile::release_descriptor() {
  if (!path_.empty()) {
    descriptor_.reset();
  }
}

std::shared_ptr<const Descriptor> ElfFile::descriptor() const {
  if (descriptor_) {
    return descriptor_;
  }
  Descriptor file = open_regular_file(path_);
  return stamp_of(file) == stamp_ ? std::make_shared<const Descriptor>(std::move(file)) : nullptr;
}

std::optional<ElfFile> own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel passes it.
  const auto* image = reinterpret_cast<const std::byte*>(::getauxval(AT_SYSINFO_EHDR));
  if (image == nullptr) {
    return std::nullopt;
  }
  // The kernel maps the whole file, and the section headers are the last thing in it.
  const auto header = load<Elf64_Ehdr>(image);
  return ElfFile::from_bytes({image, header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr)});
}

}  // namespace memprof::symbols
