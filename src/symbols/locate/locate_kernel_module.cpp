#include <elf.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "debug_files.h"
#include "elf/elf_symbols.h"
#include "memprof/symbols/build_id.h"
#include "memprof/symbols/locate.h"
#include "regular_file.h"
#include "text_lines.h"

namespace memprof::symbols {
namespace {

std::string bare_name(const RecordedModule& module) {
  return module.name.substr(1, module.name.size() - 2);
}

// Why the kernel's symbols do not serve. The running kernel lists a module where it is now, and it
// may have been loaded again, or another in its place.
std::optional<std::string> why_not_listed(const RecordedModule& module, const Located& kernel,
                                          const SearchPaths& paths) {
  constexpr std::uint64_t kFirstPageBytes = 4096;
  const auto listed = kernel.module_starts.find(module.name);
  if (listed == kernel.module_starts.end()) {
    return "the kernel's symbols do not include this module";
  }
  if (!paths.kallsyms.empty()) {
    return module.addresses.contains(listed->second)
               ? std::nullopt
               : std::optional(paths.kallsyms + " has the module at another address");
  }
  const std::string running = module_build_id(bare_name(module), under(paths.root, "sys"));
  const bool is_rebuilt =
      !running.empty() && !module.build_id.empty() && !same_build_id(module.build_id, running);
  if (is_rebuilt || listed->second - module.addresses.start >= kFirstPageBytes) {
    return "the module has been loaded again since the recording";
  }
  return std::nullopt;
}

// Without ".xz" or the like: a debug package has the file whole.
std::string uncompressed_path(std::string_view path) {
  const std::size_t suffix = path.rfind(".ko");
  return std::string(suffix != std::string_view::npos ? path.substr(0, suffix + 3) : path);
}

// Each line of modules.dep is "kernel/fs/xfs/xfs.ko: DEPENDENCIES".
std::string installed_path(const RecordedModule& module, const FileStores& stores) {
  const std::string folder = fmt::format("/lib/modules/{}/", module.kernel_release);
  for (const std::string& list : stores.under_each_root(folder + "modules.dep")) {
    const std::string text = read_regular_file(list).value_or("");
    for (const std::string_view line : text_lines(text)) {
      const std::string path = uncompressed_path(line.substr(0, line.find(':')));
      std::string name = std::filesystem::path(path).stem();
      std::ranges::replace(name, '-', '_');
      if (name == bare_name(module)) {
        return folder + path;
      }
    }
  }
  return folder + bare_name(module) + ".ko";
}

// With no build id, only the user can vouch for a file.
std::vector<std::string> module_files(const RecordedModule& module, const SearchPaths& paths) {
  const FileStores stores(paths);
  const std::string path = module.path.starts_with('/') ? uncompressed_path(module.path)
                                                        : installed_path(module, stores);
  std::vector<std::string> files;
  if (!module.build_id.empty()) {
    files = stores.debug_files(module.build_id);
    for (const std::string& each : {"/usr/lib/debug" + path, path}) {
      std::ranges::move(stores.under_each_root(each), std::back_inserter(files));
    }
  }
  if (!paths.symfs.empty()) {
    files.push_back(under(paths.symfs, path));
    files.push_back(under(paths.symfs, std::filesystem::path(path).filename().string()));
  }
  return files;
}

// The kernel lays a module's code out in the order of its sections, but for those of start-up. So
// the first is at the module's address. Where the others are depends on the kernel.
std::optional<SymbolTables> first_code_of(const ElfFile& file) {
  constexpr std::uint64_t kCode = SHF_ALLOC | SHF_EXECINSTR;
  const auto first = std::ranges::find_if(file.sections(), [](const ElfSection& section) {
    return (section.flags & kCode) == kCode && section.size != 0 &&
           !section.name.starts_with(".init");
  });
  if (!file.segments().empty() || first == file.sections().end() || first->name != ".text") {
    return std::nullopt;
  }
  SymbolTables tables =
      read_section_symbols(file, static_cast<std::size_t>(first - file.sections().begin()));
  return tables.functions.size() != 0 ? std::optional(std::move(tables)) : std::nullopt;
}

}  // namespace

Located locate_kernel_module(const RecordedModule& module, const Located& kernel,
                             const SearchPaths& paths) {
  const std::optional<std::string> cause = why_not_listed(module, kernel, paths);
  if (!cause) {
    return {kernel.binary};
  }
  for (const std::string& path : module_files(module, paths)) {
    const std::optional<ElfFile> file = ElfFile::open(path);
    if (!file || (!module.build_id.empty() && !same_build_id(module.build_id, file->build_id()))) {
      continue;
    }
    if (auto tables = first_code_of(*file)) {
      return {.binary = std::make_shared<const Binary>(std::move(*tables)),
              .shift = module.addresses.start};
    }
  }
  if (!kernel.binary) {
    return {};  // The kernel's cause and remedy are the module's too.
  }
  return {.cause = *cause,
          .remedy =
              "pass --kallsyms with a copy of /proc/kallsyms from the time of the recording, "
              "or --symfs with a folder that has the module's uncompressed .ko file"};
}

}  // namespace memprof::symbols
