#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "debug_files.h"
#include "elf/elf_symbols.h"
#include "memprof/base/text.h"
#include "memprof/symbols/build_id.h"
#include "memprof/symbols/locate.h"
#include "regular_file.h"
#include "table_builder.h"
#include "text_lines.h"

namespace memprof::symbols {
namespace {

constexpr std::uint64_t kSmallestPage = 4096;
constexpr const char* kKernelRemedy =
    "pass --kallsyms with a copy of /proc/kallsyms from the boot that was recorded, or --vmlinux";

// A line of /proc/kallsyms or System.map. It points into the text.
struct ListedSymbol {
  std::uint64_t address = 0;
  char type = 0;  // as nm prints it
  std::string_view name;
  std::string_view module;  // empty for the kernel itself
};

std::optional<SymbolKind> kind_of_type(char type) {
  if (std::string_view("TtWw").find(type) != std::string_view::npos) {
    return SymbolKind::kFunction;
  }
  if (std::string_view("BbDdGgRrSsVv").find(type) != std::string_view::npos) {
    return SymbolKind::kObject;
  }
  return std::nullopt;
}

// The linker script's labels for the ends of sections. They end a symbol, but name nothing.
bool is_section_marker(const ListedSymbol& line) {
  static constexpr std::array<std::string_view, 11> kMarkers{
      "_text",  "_stext", "_etext",     "_sinittext",   "_einittext", "_sdata",
      "_edata", "_end",   "__bss_stop", "__init_begin", "__init_end"};
  const std::string_view name = line.name;
  if (!name.starts_with('_')) {
    return false;
  }
  if (std::ranges::find(kMarkers, name) != kMarkers.end() || name.ends_with("_text_start") ||
      name.ends_with("_text_end")) {
    return true;
  }
  // Only among data: __start_tty and __block_write_end are functions.
  return kind_of_type(line.type) == SymbolKind::kObject && name.starts_with("__") &&
         (name.starts_with("__start_") || name.starts_with("__stop_") ||
          name.starts_with("__end_") || name.ends_with("_start") || name.ends_with("_end"));
}

// After the last symbol of a module's code or data comes memory that belongs to someone else, and
// all that we know to be the module's is the rest of the page.
std::uint64_t size_up_to(const ListedSymbol& line, const ListedSymbol* next) {
  const std::uint64_t rest_of_page = kSmallestPage - line.address % kSmallestPage;
  if (next == nullptr) {
    return rest_of_page;
  }
  const std::uint64_t distance = next->address - line.address;
  const bool continues =
      next->module == line.module &&
      (kind_of_type(next->type) == kind_of_type(line.type) || is_section_marker(*next));
  return continues ? distance : std::min(distance, rest_of_page);
}

// By address.
std::vector<ListedSymbol> parse_kallsyms(std::string_view text) {
  std::vector<ListedSymbol> list;
  for (std::string_view line : text_lines(text)) {
    const std::optional<std::uint64_t> address = parse_hex(take_word(line));
    const std::string_view type = take_word(line);
    const std::string_view name = take_word(line);
    // Modules bring their assembler's labels along: $x and $d on Arm, and .L anywhere.
    const bool is_label = name.starts_with('$') || name.starts_with(".L");
    if (address && type.size() == 1 && !name.empty() && !is_label) {
      list.push_back({*address, type.front(), name, line});
    }
  }
  std::ranges::stable_sort(list, {}, &ListedSymbol::address);
  return list;
}

// The list has no sizes, so each symbol is taken to reach the next.
SymbolTables tables_of(const std::vector<ListedSymbol>& list, bool with_modules) {
  TableBuilder builder;
  auto next = list.begin();
  for (const ListedSymbol& line : list) {
    while (next != list.end() && next->address <= line.address) {
      ++next;
    }
    const std::optional<SymbolKind> kind = kind_of_type(line.type);
    if (!kind || is_section_marker(line) || (!with_modules && !line.module.empty())) {
      continue;
    }
    const bool is_global = std::isupper(static_cast<unsigned char>(line.type)) != 0;
    builder.add(*kind, is_global ? SymbolBinding::kGlobal : SymbolBinding::kLocal,
                {line.address, size_up_to(line, next != list.end() ? &*next : nullptr),
                 builder.add_names(line.name)});
  }
  return std::move(builder).finish();
}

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
  const std::vector<ListedSymbol> list = parse_kallsyms(*text);
  if (list.empty()) {
    return no_kernel_symbols(fmt::format("{} has no line of the form ADDRESS TYPE NAME", path));
  }
  // The kernel shows zeros to those whom kernel.kptr_restrict keeps out.
  if (list.back().address == 0) {
    return {.cause = fmt::format("{} shows every address as zero", path),
            .remedy = "read it as root, with the sysctl kernel.kptr_restrict at 0 or 1"};
  }
  std::uint64_t shift = 0;
  if (kernel.reference_address != 0) {
    const auto listed = std::ranges::find_if(list, [&](const ListedSymbol& line) {
      return line.name == kernel.reference_symbol && line.module.empty();
    });
    if (listed == list.end()) {
      return lacks_reference(path, kernel);
    }
    shift = kernel.reference_address - listed->address;
  }
  const bool with_modules = boot == ListedBoot::kMayBeRecorded && shift == 0;
  Located located{.binary = std::make_shared<const Binary>(tables_of(list, with_modules)),
                  .shift = shift};
  for (const ListedSymbol& line : list) {
    if (with_modules && !line.module.empty() && kind_of_type(line.type) == SymbolKind::kFunction) {
      located.module_starts.try_emplace(std::string(line.module), line.address);
    }
  }
  return located;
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
  if (const auto fetched = stores.fetch(ServedFile::kDebugInfo, kernel.build_id).file) {
    return from_vmlinux(fetched->path(), kernel, stores);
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
