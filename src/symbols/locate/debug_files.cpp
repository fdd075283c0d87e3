#include "debug_files.h"

#include <isa-l/crc.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "dwarf/debug_faults.h"
#include "dwarf/dwarf_file.h"
#include "memprof/abi/task_records.h"
#include "memprof/symbols/build_id.h"
#include "memprof/symbols/locate.h"
#include "regular_file.h"

namespace memprof::symbols {
namespace {

constexpr const char* kSystemDebugFolder = "/usr/lib/debug";

// Stores file an id as "/.build-id/ab/cdef". An id that perf padded is tried at the two shorter
// lengths that linkers make as well.
std::vector<std::string> build_id_entries(const std::string& id) {
  if (id.size() <= 2 || id.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return {};
  }
  std::vector<std::string> entries;
  for (const std::string& form : {id, id.substr(0, 32), id.substr(0, 16)}) {
    if (same_build_id(id, form) && (entries.empty() || form != id)) {
      entries.push_back("/.build-id/" + form.substr(0, 2) + "/" + form.substr(2));
    }
  }
  return entries;
}

void append_paths(std::vector<std::string>& paths, const std::vector<std::string>& more) {
  paths.insert(paths.end(), more.begin(), more.end());
}

// With links resolved, since a build-id entry is often a link to where the file really is.
std::filesystem::path real_path(const ElfFile& file) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(file.path(), error);
  return error ? std::filesystem::path(file.path()) : real;
}

std::string real_folder(const ElfFile& file) { return real_path(file).parent_path(); }

std::uint32_t file_checksum(const ElfFile& file) {
  constexpr std::uint64_t kReadSize = 1 << 18;
  std::uint32_t checksum = 0;
  for (std::uint64_t offset = 0; offset < file.stamp().size; offset += kReadSize) {
    const std::vector<std::byte> block = file.read_at_offset(offset, kReadSize);
    checksum = crc32_gzip_refl(checksum, reinterpret_cast<const unsigned char*>(block.data()),
                               block.size());
  }
  return checksum;
}

// .gnu_debuglink: a file name, padded to four bytes, and the CRC-32 of that file.
struct DebugLink {
  std::string name;
  std::uint32_t checksum = 0;
};

std::optional<DebugLink> read_debug_link(const ElfFile& image) {
  const ElfSection* section = image.section(".gnu_debuglink");
  if (section == nullptr) {
    return std::nullopt;
  }
  const std::vector<std::byte> bytes = image.read(*section);
  DebugLink link{std::string(text_before_nul(bytes))};
  ByteCursor cursor(bytes);
  cursor.take(round_up(link.name.size() + 1, 4));
  link.checksum = cursor.read<std::uint32_t>();
  return cursor.ok() ? std::optional(link) : std::nullopt;
}

bool adds_names(const ElfFile& file) {
  return has_debug_info(file) || file.section(".symtab") != nullptr;
}

// The first candidate that `belongs`, or else the fault of the first that exists and does not.
template <typename Belongs>
FoundFile first_that_belongs(const std::vector<std::string>& candidates, const ElfFile& owner,
                             Belongs belongs) {
  std::optional<DebugFault> fault;
  for (const std::string& path : candidates) {
    std::optional<ElfFile> file = ElfFile::open(path);
    if (!file) {
      if (!fault && is_present(path)) {
        fault = unopened_file(path);
      }
    } else if (file->sections().empty()) {
      fault = fault.value_or(DebugFault{path, "it is cut short", kRestoreRemedy});
    } else if (file->stamp() != owner.stamp() && (adds_names(*file) || file->segments().empty())) {
      if (belongs(*file)) {
        return {std::move(file)};
      }
      fault = fault.value_or(from_another_build(*file));
    }
  }
  return {.fault = fault};
}

// A fault here says more than a server's not having the file.
FoundFile or_else_fetched(FoundFile local, const std::string& build_id, const FileStores& stores) {
  if (local.file && has_debug_info(*local.file)) {
    return local;
  }
  FoundFile fetched = stores.fetch(ServedFile::kDebugInfo, build_id);
  if (!fetched.file) {
    fetched = {std::move(local.file), local.fault ? local.fault : fetched.fault};
  }
  return fetched;
}

FoundFile find_debug_file(const ElfFile& image, const std::string& recorded_path,
                          const FileStores& stores) {
  std::vector<std::string> candidates = stores.debug_files(image.build_id());
  const std::optional<DebugLink> link = read_debug_link(image);
  if (link && !image.path().empty()) {
    const std::string recorded_folder = std::filesystem::path(recorded_path).parent_path();
    std::vector<std::string> folders = stores.under_each_root(recorded_folder);
    folders.push_back(real_folder(image));
    for (const std::string& folder : folders) {
      append_paths(candidates, {under(folder, link->name), under(folder, ".debug/" + link->name)});
    }
    append_paths(candidates, stores.under_each_root(
                                 under(under(kSystemDebugFolder, recorded_folder), link->name)));
  }

  FoundFile found = first_that_belongs(candidates, image, [&](const ElfFile& file) {
    return image.build_id().empty() ? file_checksum(file) == link->checksum
                                    : file.build_id() == image.build_id();
  });
  // Servers do not have the vdso, which has no path.
  if (has_debug_info(image) || image.path().empty()) {
    return {std::move(found.file)};
  }
  return or_else_fetched(std::move(found), image.build_id(), stores);
}

// .gnu_debugaltlink: a path, absolute or from the folder of `holder`, and that file's build id.
FoundFile find_supplement(const ElfFile& holder, const FileStores& stores) {
  const ElfSection* section = holder.section(".gnu_debugaltlink");
  if (section == nullptr) {
    return {};
  }
  const std::vector<std::byte> bytes = holder.read(*section);
  const std::string name(text_before_nul(bytes));
  ByteCursor cursor(bytes);
  cursor.take(name.size() + 1);
  const std::string build_id = abi::build_id_text(cursor.rest());

  std::vector<std::string> candidates = stores.debug_files(build_id);
  append_paths(candidates, name.starts_with('/') ? stores.under_each_root(name)
                                                 : std::vector{under(real_folder(holder), name)});
  FoundFile found = first_that_belongs(candidates, holder, [&](const ElfFile& file) {
    return same_build_id(build_id, file.build_id());
  });
  if (!found.file && !found.fault) {
    found.fault = {name, "the file, which dwz made, is missing",
                   "install all of the debug package, or pass --debuginfod"};
  }
  return found.file ? found : or_else_fetched(std::move(found), build_id, stores);
}

// A package is named after its binary, or after the debug file.
SplitPlaces split_places(const BinaryFiles& files, const std::string& recorded_path,
                         const FileStores& stores) {
  SplitPlaces places{.roots = stores.roots()};
  std::vector<std::string> owners = stores.under_each_root(recorded_path);
  for (const ElfFile* file : {&files.image, files.debug ? &*files.debug : nullptr}) {
    if (file != nullptr && !file->path().empty()) {
      owners.push_back(real_path(*file));
    }
  }
  for (const std::string& owner : owners) {
    places.packages.push_back(owner + ".dwp");
    if (owner.ends_with(".debug")) {
      places.packages.push_back(std::filesystem::path(owner).replace_extension(".dwp"));
    }
    const std::string folder = std::filesystem::path(owner).parent_path();
    if (std::ranges::find(places.folders, folder) == places.folders.end()) {
      places.folders.push_back(folder);
    }
  }
  append_paths(places.packages,
               stores.under_each_root(under(kSystemDebugFolder, recorded_path + ".dwp")));
  return places;
}

}  // namespace

FileStores::FileStores(const SearchPaths& paths, const std::string& process_root)
    : roots_{paths.symfs, paths.root, process_root},
      perf_cache_(paths.perf_cache),
      use_debuginfod_(paths.use_debuginfod) {
  std::erase(roots_, "");
}

std::vector<std::string> FileStores::under_each_root(const std::string& path) const {
  std::vector<std::string> paths;
  paths.reserve(roots_.size());
  for (const std::string& root : roots_) {
    paths.push_back(under(root, path));
  }
  return paths;
}

std::vector<std::string> FileStores::debug_files(const std::string& build_id) const {
  std::vector<std::string> paths;
  for (const std::string& entry : build_id_entries(build_id)) {
    append_paths(paths, under_each_root(kSystemDebugFolder + entry + ".debug"));
  }
  append_paths(paths, cached(build_id, "debug"));
  append_paths(paths, cached(build_id, "elf"));  // the image, perhaps from before it was stripped
  return paths;
}

std::vector<std::string> FileStores::cached(const std::string& build_id,
                                            const std::string& name) const {
  std::vector<std::string> paths;
  if (!perf_cache_.empty()) {
    for (const std::string& entry : build_id_entries(build_id)) {
      paths.push_back(under(perf_cache_ + entry, name));
    }
  }
  return paths;
}

FoundFile FileStores::fetch(ServedFile kind, const std::string& build_id) const {
  return use_debuginfod_ && !build_id_entries(build_id).empty()
             ? fetch_from_debuginfod(kind, build_id)
             : FoundFile();
}

BinaryFiles with_debug_files(ElfFile image, const std::string& recorded_path,
                             const FileStores& stores) {
  BinaryFiles files{std::move(image)};
  if (!has_debug_info(files.image) || files.image.section(".symtab") == nullptr) {
    FoundFile debug = find_debug_file(files.image, recorded_path, stores);
    files.debug = std::move(debug.file);
    files.debug_fault = std::move(debug.fault);
  }
  FoundFile supplement = find_supplement(dwarf_holder(files), stores);
  files.supplement = std::move(supplement.file);
  files.supplement_fault = std::move(supplement.fault);
  files.split = split_places(files, recorded_path, stores);
  return files;
}

std::string default_kept_binaries() {
  if (const char* folder = std::getenv("XDG_CACHE_HOME"); folder != nullptr && *folder == '/') {
    return under(folder, "memprof");
  }
  const char* home = std::getenv("HOME");
  return home != nullptr ? under(home, ".cache/memprof") : "";
}

// A recording may cut or pad an id, but never its first eight bytes.
std::string kept_binary_path(const std::string& folder, const std::string& build_id) {
  return under(folder, build_id.substr(0, 16));
}

std::string default_perf_cache() {
  if (const char* folder = std::getenv("PERF_BUILDID_DIR")) {
    return folder;
  }
  const char* home = std::getenv("HOME");
  return home != nullptr ? under(home, ".debug") : "";
}

}  // namespace memprof::symbols
