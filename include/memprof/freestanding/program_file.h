#pragma once

#include <elf.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "memprof/freestanding/hash.h"
#include "memprof/freestanding/system_call.h"

namespace memprof::freestanding {

// What the dynamic loader would see in a 64-bit ELF file of this machine's byte order. It borrows
// the descriptor, calls no library, and reads only the parts that each question needs.
class ProgramFile {
 public:
  using Name = std::array<char, 256>;

  ProgramFile(long fd, const Elf64_Ehdr& header) : fd_(fd), header_(header) {
    for (std::size_t index = 0; index < header.e_phnum; ++index) {
      const Elf64_Phdr segment = read_segment(index);
      if (segment.p_type == PT_INTERP) {
        interpreter_ = segment.p_offset;
      } else if (segment.p_type == PT_DYNAMIC) {
        dynamic_ = segment.p_offset;
      }
    }
    strings_ = offset_of(tag_value(DT_STRTAB));
    symbols_ = offset_of(tag_value(DT_SYMTAB));
    hash_table_ = offset_of(tag_value(DT_GNU_HASH));
  }

  bool has_interpreter() const { return interpreter_ != 0; }
  std::string_view interpreter(Name& name) const { return read_text(interpreter_, name); }
  bool has_tag(Elf64_Sxword tag) const { return tag_value(tag) != 0; }

  template <typename Predicate>
  bool needs_any(Predicate matches) const {
    return any_entry([&](const Elf64_Dyn& entry) {
      Name name;
      return entry.d_tag == DT_NEEDED && matches(read_text(strings_ + entry.d_un.d_val, name));
    });
  }

  // Whether it exports the symbol. False for a file with no GNU hash table.
  bool defines(std::string_view symbol) const {
    const auto word_at = [&](std::uint64_t index) {
      return read<std::uint32_t>(hash_table_ + index * sizeof(std::uint32_t));
    };
    const auto is_definition = [&](std::uint64_t index) {
      const auto entry = read<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
      Name name;
      return entry.st_shndx != SHN_UNDEF && read_text(strings_ + entry.st_name, name) == symbol;
    };
    return hash_table_ != 0 &&
           find_in_gnu_hash(gnu_hash(symbol.data(), symbol.size()), word_at, is_definition) != 0;
  }

 private:
  static constexpr std::size_t kMostEntries = 4096;

  // Most questions are about the start of the file or its dynamic section.
  struct Window {
    std::uint64_t offset = UINT64_MAX;
    std::array<char, 2048> bytes;
  };

  // Zeros where the file has nothing.
  template <typename Value>
  Value read(std::uint64_t offset) const {
    constexpr std::size_t kLastStart = sizeof(Window::bytes) - sizeof(Value);
    Window& window = windows_[offset <= kLastStart ? 0 : 1];
    if (offset < window.offset || offset - window.offset > kLastStart) {
      window = {.offset = offset <= kLastStart ? 0 : offset, .bytes = {}};
      system_call(SYS_pread64, fd_, window.bytes.data(), window.bytes.size(), window.offset);
    }
    Value value;
    __builtin_memcpy(&value, &window.bytes[offset - window.offset], sizeof value);
    return value;
  }

  std::string_view read_text(std::uint64_t offset, Name& name) const {
    name = read<Name>(offset);
    name.back() = '\0';
    return name.data();
  }

  Elf64_Phdr read_segment(std::size_t index) const {
    return read<Elf64_Phdr>(header_.e_phoff + index * sizeof(Elf64_Phdr));
  }

  std::uint64_t offset_of(std::uint64_t address) const {
    for (std::size_t index = 0; address != 0 && index < header_.e_phnum; ++index) {
      const Elf64_Phdr segment = read_segment(index);
      if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
        return segment.p_offset + (address - segment.p_vaddr);
      }
    }
    return 0;
  }

  template <typename Predicate>
  bool any_entry(Predicate matches) const {
    using Batch = std::array<Elf64_Dyn, 32>;
    for (std::size_t index = 0; dynamic_ != 0 && index < kMostEntries;
         index += std::tuple_size_v<Batch>) {
      for (const Elf64_Dyn& entry : read<Batch>(dynamic_ + index * sizeof(Elf64_Dyn))) {
        if (entry.d_tag == DT_NULL) {
          return false;
        }
        if (matches(entry)) {
          return true;
        }
      }
    }
    return false;
  }

  std::uint64_t tag_value(Elf64_Sxword tag) const {
    std::uint64_t value = 0;
    any_entry([&](const Elf64_Dyn& entry) {
      value = entry.d_tag == tag ? entry.d_un.d_val : 0;
      return entry.d_tag == tag;
    });
    return value;
  }

  long fd_;
  Elf64_Ehdr header_;
  mutable std::array<Window, 2> windows_;
  // Offsets in the file, each zero if there is none.
  std::uint64_t interpreter_ = 0;
  std::uint64_t dynamic_ = 0;
  std::uint64_t strings_ = 0;
  std::uint64_t symbols_ = 0;
  std::uint64_t hash_table_ = 0;
};

}  // namespace memprof::freestanding
