#include "memprof/host/thread_memory.h"

#include <elf.h>
#include <link.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <span>
#include <string>

#include "memprof/base/bytes.h"
#include "memprof/host/system_files.h"

namespace memprof::host {
namespace {

#ifdef __x86_64__
constexpr bool kKnowsThreadLayout = true;
constexpr std::size_t kVectorWord = 1;  // at the thread pointer
#elif defined(__aarch64__)
constexpr bool kKnowsThreadLayout = true;
constexpr std::size_t kVectorWord = 0;
#else
constexpr bool kKnowsThreadLayout = false;
constexpr std::size_t kVectorWord = 0;
#endif

constexpr std::uint64_t kLargestStaticTls = 1 << 30;
constexpr std::uint64_t kLowestMapping = 64 << 10;
constexpr std::uint64_t kSmallestStack = 16 << 10;
constexpr std::uint64_t kLargestStack = std::uint64_t{1} << 40;
constexpr std::size_t kMostLoadedModules = 4096;
constexpr std::size_t kMostHeaders = 256;
// From its robust list to its end, a descriptor has at least this many.
constexpr std::size_t kDescriptorWords = 160;

// An entry of the dynamic thread vector. That of a block which came with the thread frees nothing.
struct VectorEntry {
  std::uint64_t block;
  std::uint64_t to_free;
};

// Fewer where the memory ends.
template <typename Item>
std::vector<Item> read_remote(pid_t tid, std::uint64_t address, std::size_t count) {
  std::vector<Item> items(count);
  const iovec here{items.data(), count * sizeof(Item)};
  const iovec there{std::bit_cast<void*>(static_cast<std::uintptr_t>(address)), here.iov_len};
  const ssize_t bytes = ::process_vm_readv(tid, &here, 1, &there, 1, 0);
  items.resize(static_cast<std::size_t>(std::max<ssize_t>(bytes, 0)) / sizeof(Item));
  return items;
}

template <typename Item>
Item read_remote_or_zero(pid_t tid, std::uint64_t address) {
  const std::vector<Item> items = read_remote<Item>(tid, address, 1);
  return items.empty() ? Item{} : items.front();
}

// glibc gives the kernel a list of mutexes for each thread, whose head is in its descriptor. That
// is the one address of a running thread that the kernel tells.
std::uint64_t robust_list_of(pid_t tid) {
  std::uintptr_t head = 0;
  std::size_t size = 0;
  return ::syscall(SYS_get_robust_list, tid, &head, &size) == 0 ? head : 0;
}

// Right for a program with the C library that this one has, and checked for each.
std::uint64_t robust_list_offset() {
#if defined(__x86_64__) || defined(__aarch64__)
  return robust_list_of(0) - std::bit_cast<std::uintptr_t>(__builtin_thread_pointer());
#else
  return 0;
#endif
}

std::uint64_t distance(std::uint64_t left, std::uint64_t right) {
  return std::max(left, right) - std::min(left, right);
}

std::uint64_t vector_of(pid_t tid, std::uint64_t thread_pointer) {
  return read_remote_or_zero<std::uint64_t>(tid, thread_pointer + 8 * kVectorWord);
}

bool came_with_thread(VectorEntry entry, std::uint64_t thread_pointer) {
  return entry.to_free == 0 && distance(entry.block, thread_pointer) < kLargestStaticTls;
}

// A loaded program or library.
struct LoadedHeaders {
  std::uint64_t address = 0;
  std::vector<Elf64_Phdr> headers;

  const Elf64_Phdr* find(std::uint32_t type) const {
    const auto found = std::ranges::find(headers, type, &Elf64_Phdr::p_type);
    return found != headers.end() && found->p_memsz != 0 ? &*found : nullptr;
  }
};

LoadedHeaders headers_at(pid_t tid, std::uint64_t address, std::uint64_t count) {
  return {address,
          read_remote<Elf64_Phdr>(tid, address, std::min<std::uint64_t>(count, kMostHeaders))};
}

LoadedHeaders program_headers(const HostPaths& paths, pid_t tid) {
  const std::string text =
      read_bytes(paths.proc() / std::to_string(tid) / "auxv", 4096).value_or("");
  ByteCursor cursor(std::as_bytes(std::span(text)));
  std::uint64_t address = 0;
  std::uint64_t count = 0;
  for (auto entry = cursor.read<Elf64_auxv_t>(); cursor.ok(); entry = cursor.read<Elf64_auxv_t>()) {
    address = entry.a_type == AT_PHDR ? entry.a_un.a_val : address;
    count = entry.a_type == AT_PHNUM ? entry.a_un.a_val : count;
  }
  return headers_at(tid, address, count);
}

// The start of the list that the loader keeps for debuggers, or zero.
std::uint64_t first_link_map(pid_t tid, const LoadedHeaders& program) {
  const Elf64_Phdr* const itself = program.find(PT_PHDR);
  const Elf64_Phdr* const dynamic = program.find(PT_DYNAMIC);
  if (itself == nullptr || dynamic == nullptr) {
    return 0;
  }
  const auto tags = read_remote<Elf64_Dyn>(
      tid, program.address - itself->p_vaddr + dynamic->p_vaddr,
      std::min<std::uint64_t>(dynamic->p_memsz / sizeof(Elf64_Dyn), kMostLoadedModules));
  const auto debug = std::ranges::find(tags, DT_DEBUG, &Elf64_Dyn::d_tag);
  return debug != tags.end() ? std::bit_cast<std::uintptr_t>(
                                   read_remote_or_zero<r_debug>(tid, debug->d_un.d_ptr).r_map)
                             : 0;
}

// The kernel describes the loader to a process that was started through it. If that is the loader
// that this process has, its list is at the same offset.
std::uint64_t first_link_map_in_loader(pid_t tid, const LoadedHeaders& loader) {
  const Elf64_Dyn* tag = _DYNAMIC;
  while (tag->d_tag != DT_NULL && tag->d_tag != DT_DEBUG) {
    ++tag;
  }
  const std::uint64_t base = loader.address - sizeof(Elf64_Ehdr);
  const auto debug =
      read_remote_or_zero<r_debug>(tid, base + tag->d_un.d_ptr - ::getauxval(AT_BASE));
  return debug.r_ldbase == base ? std::bit_cast<std::uintptr_t>(debug.r_map) : 0;
}

// None unless it is position-independent.
LoadedHeaders headers_of(pid_t tid, const link_map& module) {
  const auto header = read_remote_or_zero<Elf64_Ehdr>(tid, module.l_addr);
  return std::equal(header.e_ident, header.e_ident + SELFMAG, ELFMAG)
             ? headers_at(tid, module.l_addr + header.e_phoff, header.e_phnum)
             : LoadedHeaders{};
}

// In the order of loading, which is that of the vector's entries. It ends at an unreadable one.
std::vector<LoadedHeaders> loaded_modules(const HostPaths& paths, pid_t tid) {
  std::vector<LoadedHeaders> modules{program_headers(paths, tid)};
  auto entry = read_remote_or_zero<link_map>(tid, first_link_map(tid, modules.front()));
  if (const std::uint64_t first =
          entry.l_next == nullptr ? first_link_map_in_loader(tid, modules.front()) : 0) {
    entry = read_remote_or_zero<link_map>(tid, first);
    modules = {headers_of(tid, entry)};
  }
  while (entry.l_next != nullptr && !modules.back().headers.empty() &&
         modules.size() < kMostLoadedModules) {
    entry = read_remote_or_zero<link_map>(tid, std::bit_cast<std::uintptr_t>(entry.l_next));
    modules.push_back(headers_of(tid, entry));
  }
  return modules;
}

}  // namespace

std::optional<ThreadMemory> read_thread_memory(const HostPaths& paths, pid_t tid) {
  const std::uint64_t head = kKnowsThreadLayout && !paths.is_copy() ? robust_list_of(tid) : 0;
  ThreadMemory memory{.thread_pointer = head - robust_list_offset()};
  if (head == 0) {
    return std::nullopt;
  }
  const auto first_module = read_remote_or_zero<VectorEntry>(
      tid, vector_of(tid, memory.thread_pointer) + sizeof(VectorEntry));
  if (!came_with_thread(first_module, memory.thread_pointer)) {
    return std::nullopt;
  }
  // The descriptor has its block's start and size side by side, and is at the top of that block.
  const std::uint64_t top = std::max(head, first_module.block);
  const std::uint64_t most_above = top == head ? kSmallestStack : kLargestStaticTls;
  const auto words = read_remote<std::uint64_t>(tid, head, kDescriptorWords);
  const auto block = std::ranges::adjacent_find(words, [&](auto start, auto size) {
    return start >= kLowestMapping && start < head && size >= kSmallestStack &&
           size < kLargestStack && start + size > top && start + size - top < most_above;
  });
  if (block != words.end()) {
    memory.block_start = block[0];
  }
  return memory;
}

std::vector<TlsBlock> read_tls_blocks(const HostPaths& paths, pid_t tid,
                                      std::uint64_t thread_pointer) {
  // The vector's length comes just before it, and its first entry is no module's.
  const std::uint64_t vector = kKnowsThreadLayout ? vector_of(tid, thread_pointer) : 0;
  const auto length = read_remote_or_zero<std::uint64_t>(tid, vector - sizeof(VectorEntry));
  const auto entries = read_remote<VectorEntry>(
      tid, vector + sizeof(VectorEntry), std::min<std::uint64_t>(length, kMostLoadedModules));
  std::vector<TlsBlock> blocks;
  for (const LoadedHeaders& module : loaded_modules(paths, tid)) {
    const Elf64_Phdr* const segment = module.find(PT_TLS);
    if (module.headers.empty() || blocks.size() == entries.size() ||
        !came_with_thread(entries[blocks.size()], thread_pointer)) {
      break;
    }
    if (segment != nullptr) {
      blocks.push_back(
          {entries[blocks.size()].block - thread_pointer, segment->p_memsz, module.address});
    }
  }
  return blocks;
}

TlsBlock thread_descriptor() {
  const auto head = static_cast<std::int64_t>(robust_list_offset());
  const std::int64_t start = std::min<std::int64_t>(head, 0);
  const std::int64_t end =
      std::max<std::int64_t>(head + std::int64_t{sizeof(robust_list_head)}, 16);
  return {static_cast<std::uint64_t>(start), static_cast<std::uint64_t>(end - start)};
}

}  // namespace memprof::host
