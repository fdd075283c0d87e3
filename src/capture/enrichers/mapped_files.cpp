#include "enrichers/mapped_files.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "memprof/base/draft_file.h"
#include "memprof/base/standard_streams.h"
#include "memprof/host/system_files.h"
#include "memprof/symbols/build_id.h"

namespace memprof::capture {
namespace {

std::string file_name_in(std::string_view path) {
  path = abi::without_deleted_mark(path);
  return std::string(path.substr(path.rfind('/') + 1));
}

std::size_t most_files_held() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return std::min<std::size_t>(descriptors.rlim_cur / 8, 256);
}

bool has_path(const Descriptor& file) {
  struct stat status{};
  return ::fstat(file.get(), &status) == 0 && status.st_nlink != 0;
}

// Devices are not compared: on overlayfs and btrfs, stat and the record name different ones.
bool is_file_of(const abi::MmapRecord& mapping, const symbols::ElfFile& file) {
  if (!mapping.build_id.empty()) {
    return symbols::same_build_id(mapping.build_id, file.build_id());
  }
  return file.stamp().inode == mapping.inode &&
         has_mapped_generation(file.descriptor()->get(), mapping);
}

}  // namespace

struct MappedFiles::HeldFile {
  std::shared_ptr<const Descriptor> descriptor;
  dev_t device = 0;
  std::uint64_t inode = 0;
  std::string name;  // without its folders
};

struct MappedFiles::HeldFiles {
  std::mutex mutex;
  std::vector<HeldFile> files;  // the oldest first
};

MappedFiles::MappedFiles(host::HostPaths paths)
    : paths_(std::move(paths)), held_(std::make_shared<HeldFiles>()) {}

void MappedFiles::hold(int fd) const {
  const std::scoped_lock lock(held_->mutex);
  std::vector<HeldFile>& files = held_->files;
  struct stat status{};
  if (::fstat(fd, &status) != 0 || std::ranges::any_of(files, [&](const HeldFile& file) {
        return file.device == status.st_dev && file.inode == status.st_ino;
      })) {
    return;
  }
  if (files.size() >= most_files_held()) {
    const auto spare = std::ranges::find_if(
        files, [](const HeldFile& file) { return has_path(*file.descriptor); });
    if (spare == files.end()) {
      return;
    }
    files.erase(spare);
  }
  if (Descriptor own = above_standard_streams(fd)) {
    std::error_code ignored;
    files.push_back(
        {std::make_shared<const Descriptor>(std::move(own)), status.st_dev, status.st_ino,
         file_name_in(std::filesystem::read_symlink(descriptor_path(fd), ignored).string())});
  }
}

std::shared_ptr<const Descriptor> MappedFiles::held(const abi::MmapRecord& mapping) const {
  const std::scoped_lock lock(held_->mutex);
  const auto found = std::ranges::find_if(held_->files, [&](const HeldFile& file) {
    return file.inode == mapping.inode && (file.device == makedev(mapping.major, mapping.minor) ||
                                           file.name == file_name_in(mapping.path));
  });
  return found != held_->files.end() ? found->descriptor : nullptr;
}

void MappedFiles::search(const abi::MmapRecord& mapping, std::uint32_t pid,
                         const std::function<bool(const std::string&)>& take) const {
  // The first finds a container's file, and the second one whose process has exited.
  const std::string process = paths_.proc() / std::to_string(pid);
  if (take(process + "/root" + mapping.path) || take(mapping.path)) {
    return;
  }
  // The rest find a file that has no path. Only root may follow map_files.
  const auto file = held(mapping);
  if ((file && take(descriptor_path(file->get()))) ||
      take(fmt::format("{}/map_files/{:x}-{:x}", process, mapping.start,
                       mapping.start + mapping.length)) ||
      take(process + "/exe")) {
    return;
  }
  // A JIT compiler's many mappings of its memfd are shared, and a loader's are private.
  if ((mapping.flags & abi::kMapShared) == 0) {
    for (const std::uint64_t fd : host::numbered_entries("", process + "/fd")) {
      const std::string link = fmt::format("{}/fd/{}", process, fd);
      if (struct stat status{};
          ::stat(link.c_str(), &status) == 0 && status.st_ino == mapping.inode && take(link)) {
        return;
      }
    }
  }
}

std::optional<symbols::ElfFile> MappedFiles::open(const abi::MmapRecord& mapping,
                                                  std::uint32_t pid) const {
  std::optional<symbols::ElfFile> found;
  search(mapping, pid, [&](const std::string& path) {
    if (auto file = symbols::ElfFile::open(path); file && is_file_of(mapping, *file)) {
      found = std::move(file);
    }
    return found.has_value();
  });
  return found;
}

bool has_mapped_generation(int fd, const abi::MmapRecord& mapping) {
  long generation = 0;
  return mapping.inode_generation == 0 || ::ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
         static_cast<std::uint32_t>(generation) == mapping.inode_generation;
}

}  // namespace memprof::capture
