#include "probing/decoder_library.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstring>
#include <span>
#include <string_view>

#include "loader/loaded_objects.h"
#include "memprof/runahead/runahead.h"
#include "runtime/own_memory.h"
#include "runtime/proc_files.h"
#include "runtime/system_call.h"

namespace memprof::agent::probing {
namespace {

enum class LoadStage { kUntried, kLoading, kTried };

constinit std::atomic<LoadStage> stage = LoadStage::kUntried;
constinit runahead::ZydisFunctions zydis;

// A library that has no constructors or thread-local storage to set up, and needs only libc.
class PlainLibrary {
 public:
  bool map(long fd) {
    Elf64_Ehdr header{};
    std::array<Elf64_Phdr, 32> room{};
    system_call(SYS_pread64, fd, &header, sizeof header, 0);
    system_call(SYS_pread64, fd, room.data(), sizeof room, header.e_phoff);
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > room.size()) {
      return false;
    }
    const std::span segments(room.data(), header.e_phnum);
    std::size_t bytes = 0;
    for (const Elf64_Phdr& segment : segments) {
      bytes = std::max(bytes, segment.p_vaddr + segment.p_memsz);
    }
    object_.l_addr = address_of(allocate_pages(bytes));
    return object_.l_addr != 0 &&
           std::ranges::all_of(segments,
                               [&](const Elf64_Phdr& segment) { return place(fd, segment); }) &&
           object_.l_ld != nullptr;
  }

  bool relocate() const {
    constexpr Elf64_Sxword kPackedBytesTag = 35;  // DT_RELRSZ and DT_RELR, which older headers lack
    constexpr Elf64_Sxword kPackedTag = 36;
    relocate_packed({dynamic_table<const Elf64_Xword>(object_, kPackedTag),
                     dynamic_value(object_, kPackedBytesTag) / sizeof(Elf64_Xword)});
    const auto apply = [&](const Elf64_Rela& relocation) { return relocate(relocation); };
    const auto [at_once, of_calls] = relocations_of(object_);
    return std::ranges::all_of(at_once, apply) && std::ranges::all_of(of_calls, apply);
  }

  void* find(const char* name) const { return definition_in(object_, name); }

 private:
  // What is writable is read in, so that the rest of its segment stays zero.
  bool place(long fd, const Elf64_Phdr& segment) {
    const std::uintptr_t start = object_.l_addr + segment.p_vaddr;
    if (segment.p_type == PT_DYNAMIC) {
      object_.l_ld = pointer_to<Elf64_Dyn>(start);
    }
    if (segment.p_type != PT_LOAD) {
      return segment.p_type != PT_TLS;
    }
    if ((segment.p_flags & PF_W) != 0) {
      return system_call(SYS_pread64, fd, start, segment.p_filesz, segment.p_offset) ==
             static_cast<long>(segment.p_filesz);
    }
    const std::uintptr_t skew = start % kSmallestPageBytes;
    return !failed(system_call(SYS_mmap, start - skew, segment.p_filesz + skew,
                               PROT_READ | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0),
                               MAP_PRIVATE | MAP_FIXED, fd, segment.p_offset - skew));
  }

  template <typename Value>
  Value* at(std::uint64_t offset) const {
    return pointer_to<Value>(object_.l_addr + offset);
  }

  bool relocate(const Elf64_Rela& relocation) const {
    const auto type = ELF64_R_TYPE(relocation.r_info);
    std::uintptr_t value = object_.l_addr;
    if (type == R_X86_64_64 || type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT) {
      const auto* const symbols = dynamic_table<const Elf64_Sym>(object_, DT_SYMTAB);
      const char* const name = imported_name(object_, relocation);
      value = name != nullptr ? address_of(definition_in_libc(name))
                              : object_.l_addr + symbols[ELF64_R_SYM(relocation.r_info)].st_value;
    } else if (type != R_X86_64_RELATIVE) {
      return false;
    }
    *at<std::uintptr_t>(relocation.r_offset) =
        value + static_cast<std::uintptr_t>(relocation.r_addend);
    return true;
  }

  // An even entry is an offset. An odd one has a bit for each of the next 63 words.
  void relocate_packed(std::span<const Elf64_Xword> entries) const {
    std::uintptr_t* word = at<std::uintptr_t>(0);
    for (const Elf64_Xword entry : entries) {
      if (entry % 2 == 0) {
        word = at<std::uintptr_t>(entry);
        *word++ += object_.l_addr;
        continue;
      }
      for (int bit = 1; bit < 64; ++bit, ++word) {
        if ((entry >> bit & 1) != 0) {
          *word += object_.l_addr;
        }
      }
    }
  }

  link_map object_{};
};

// A copy beside the agent comes before the one that memprof was built with.
long open_decoder() {
  constexpr std::string_view kBuiltWith = MEMPROF_ZYDIS_PATH;
  constexpr std::string_view kName = kBuiltWith.substr(kBuiltWith.rfind('/'));
  std::string_view folder = agent_path();
  folder.remove_suffix(
      folder.size() -
      std::min<std::size_t>(folder.rfind('/'), std::min<std::size_t>(folder.size(), PATH_MAX)));
  std::array<char, PATH_MAX + kName.size() + 1> beside;
  *append_text(beside.data(), folder, kName) = '\0';
  const long fd = system_call(SYS_openat, AT_FDCWD, beside.data(), O_CLOEXEC);
  return failed(fd) ? system_call(SYS_openat, AT_FDCWD, MEMPROF_ZYDIS_PATH, O_CLOEXEC) : fd;
}

void load_from_file(void* /*argument*/) {
  const long fd = open_decoder();
  if (failed(fd)) {
    return;
  }
  if (PlainLibrary library; library.map(fd) && library.relocate()) {
    const runahead::ZydisFunctions found{.get_version = library.find("ZydisGetVersion"),
                                         .decoder_init = library.find("ZydisDecoderInit"),
                                         .decode_full = library.find("ZydisDecoderDecodeFull")};
    zydis = runahead::is_usable(found) ? found : runahead::ZydisFunctions{};
  }
  system_call(SYS_close, fd);
}

}  // namespace

bool load_decoder() {
  LoadStage untried = LoadStage::kUntried;
  if (stage != untried || !stage.compare_exchange_strong(untried, LoadStage::kLoading)) {
    return false;
  }
  with_own_descriptors(load_from_file, nullptr);
  stage = LoadStage::kTried;
  return true;
}

std::optional<runahead::ZydisFunctions> decoder() {
  return stage == LoadStage::kTried ? std::optional(zydis) : std::nullopt;
}

void forget_decoder_in_loading() {
  if (stage == LoadStage::kLoading) {
    stage = LoadStage::kUntried;
  }
}

}  // namespace memprof::agent::probing
