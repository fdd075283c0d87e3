#include <utility>

#include <fmt/core.h>

#include "debug_files.h"
#include "elf/elf_symbols.h"
#include "kallsyms.h"
#include "memprof/symbols/build_id.h"
#include "memprof/symbols/locate.h"
#include "regular_file.h"

namespace memprof::symbols {
namespace {

constexpr const char* kKernelRemedy =
    "pass --kallsyms with a copy of /proc/kallsyms from the boot that was recorded, or --vmlinux";

Located no_kernel_symbols(std::string cause) {
  return {.cause = std::move(cause), .remedy = kKernelRemedy};
}

Located lacks_reference(const std::string& path, const RecordedKernel& kernel) {
  return no_kernel_symbols(
      fmt::format("{} has no symbol {}, by which the recording places the kernel", path,
                  kernel.reference_symbol));
}

// Modules load at new addresses on every boot, so a list holds them only for its own.
enum class ListedBoot { kMayBeRecorded, kUnknown };

Located from_kallsyms(const std::string& path, const RecordedKernel& kernel, ListedBoot boot) {
  const std::optional<std::string> text = read_regular_file(path);
  if (!text) {
    return no_kernel_symbols(unreadable_text_cause(path));
  }
  const Kallsyms list(*text);
  if (list.empty()) {
    return no_kernel_symbols(fmt::format("{} has no line of the form ADDRESS TYPE NAME", path));
  }
  if (list.is_hidden()) {
    return {.cause = fmt::format("{} shows every address as zero", path),
            .remedy = "read it as root, with the sysctl kernel.kptr_restrict at 0 or 1"};
  }
  std::uint64_t shift = 0;
  if (kernel.reference_address != 0) {
    const std::optional<std::uint64_t> listed = list.address_of(kernel.reference_symbol);
    if (!listed) {
      return lacks_reference(path, kernel);
    }
    shift = kernel.reference_address - *listed;
  }
  const bool with_modules = boot == ListedBoot::kMayBeRecorded && shift == 0;
  return {.binary = std::make_shared<const Binary>(list.tables(with_modules)), .shift = shift};
}

Located from_vmlinux(const std::string& path, const RecordedKernel& kernel,
                     const FileStores& stores) {
  std::optional<ElfFile> image = ElfFile::open(path);
  if (!image) {
    return {.cause = fmt::format("cannot read {}: {}", path,
                                 why_unreadable(path).value_or("Not a little-endian ELF file")),
            .remedy = "pass the uncompressed vmlinux of the kernel's build or debug package"};
  }
  if (!kernel.build_id.empty() && !same_build_id(kernel.build_id, image->build_id())) {
    return no_kernel_symbols(
        fmt::format("{} is not the kernel that was recorded (build id {})", path, kernel.build_id));
  }
  BinaryFiles files = with_debug_files(std::move(*image), path, stores);
  const std::optional<std::uint64_t> linked =
      symbol_address(files.debug ? *files.debug : files.image, kernel.reference_symbol);
  if (!linked) {
    return lacks_reference(path, kernel);
  }
  return {.binary = std::make_shared<const Binary>(std::move(files)),
          .shift = kernel.reference_address - *linked};
}

Located from_running_kernel(const RecordedKernel& kernel, const SearchPaths& paths) {
  if (!kernel.from_this_machine) {
    return no_kernel_symbols("the recording may be from another machine or kernel");
  }
  const std::string running = kernel_build_id(under(paths.root, "sys"));
  const bool is_same_build = same_build_id(kernel.build_id, running);
  if (!is_same_build && !kernel.build_id.empty() && !running.empty()) {
    return no_kernel_symbols("the running kernel is not the one that was recorded");
  }
  Located located =
      from_kallsyms(under(paths.root, "proc/kallsyms"), kernel, ListedBoot::kMayBeRecorded);
  if (!is_same_build && located.shift != 0) {
    return no_kernel_symbols("the machine has been restarted since the recording");
  }
  return located;
}

std::optional<Located> from_build_id(const RecordedKernel& kernel, const FileStores& stores) {
  for (const std::string& path : stores.debug_files(kernel.build_id)) {
    if (Located located = from_vmlinux(path, kernel, stores); located.binary) {
      return located;
    }
  }
  for (const std::string& path : stores.cached(kernel.build_id, "kallsyms")) {
    if (Located located = from_kallsyms(path, kernel, ListedBoot::kUnknown); located.binary) {
      return located;
    }
  }
  return std::nullopt;
}

}  // namespace

Located locate_kernel(const RecordedKernel& kernel, const SearchPaths& paths) {
  const bool is_placed = kernel.reference_address != 0;
  if (!paths.kallsyms.empty() && (paths.vmlinux.empty() || !is_placed)) {
    return from_kallsyms(paths.kallsyms, kernel, ListedBoot::kMayBeRecorded);
  }
  if (!is_placed) {
    return {.cause = "the recording does not say where the kernel was loaded",
            .remedy =
                "record as root, or pass --kallsyms with a copy of /proc/kallsyms from the "
                "boot that was recorded"};
  }
  const FileStores stores(paths);
  if (!paths.vmlinux.empty()) {
    return from_vmlinux(paths.vmlinux, kernel, stores);
  }
  const Located running = from_running_kernel(kernel, paths);
  return running.binary ? running : from_build_id(kernel, stores).value_or(running);
}

}  // namespace memprof::symbols
