#include "timer/code_files.h"

#include <algorithm>
#include <string>

#include "enrichers/mapped_file.h"
#include "memprof/symbols/build_id.h"

namespace memprof::capture {
namespace {

constexpr std::string_view kVdsoName = "[vdso]";
// A build starts the same few programs again and again, so files outlive their processes.
constexpr std::size_t kIdleFilesKept = 64;

// Devices are not compared: on overlayfs and btrfs, stat and the record name different ones.
bool is_file_of(const abi::MmapRecord& mapping, const symbols::ElfFile& file) {
  if (!mapping.build_id.empty()) {
    return symbols::same_build_id(mapping.build_id, file.build_id());
  }
  return file.stamp().inode == mapping.inode &&
         has_mapped_generation(file.descriptor()->get(), mapping);
}

}  // namespace

bool has_code_of_file(const abi::MmapRecord& mapping) {
  const std::string& path = mapping.path;
  const bool is_anonymous = !path.starts_with('/') || path.starts_with("//anon") ||
                            path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage");
  return (mapping.prot & abi::kProtWrite) == 0 && (!is_anonymous || path == kVdsoName);
}

std::shared_ptr<MappedCode> CodeFiles::open(const abi::MmapRecord& mapping, std::uint32_t pid) {
  if (mapping.path != kVdsoName) {
    auto file = find_file(mapping, pid);
    return file ? share(std::move(*file)) : nullptr;
  }
  if (mapping.start <= UINT32_MAX) {
    return nullptr;  // an x32 process, whose vdso is not ours
  }
  if (!vdso_) {
    auto file = symbols::own_vdso();
    vdso_ = file ? std::make_shared<MappedCode>(std::move(*file)) : nullptr;
  }
  return vdso_;
}

std::optional<symbols::ElfFile> CodeFiles::find_file(const abi::MmapRecord& mapping,
                                                     std::uint32_t pid) const {
  for (const std::string& path : paths_to_mapped_file(paths_, mapping, pid)) {
    auto file = symbols::ElfFile::open(path);
    if (file && is_file_of(mapping, *file)) {
      return file;
    }
  }
  return std::nullopt;
}

std::shared_ptr<MappedCode> CodeFiles::share(symbols::ElfFile file) {
  const auto known = std::ranges::find(recent_, file.stamp(), &MappedCode::stamp);
  if (known != recent_.end()) {
    std::rotate(known, known + 1, recent_.end());
    return recent_.back();
  }
  const auto is_idle = [](const auto& code) { return code.use_count() == 1; };
  while (std::cmp_greater_equal(std::ranges::count_if(recent_, is_idle), kIdleFilesKept)) {
    recent_.erase(std::ranges::find_if(recent_, is_idle));
  }
  return recent_.emplace_back(std::make_shared<MappedCode>(std::move(file)));
}

}  // namespace memprof::capture
