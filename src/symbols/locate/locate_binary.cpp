#include <elf.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "debug_files.h"
#include "memprof/abi/task_records.h"
#include "memprof/symbols/build_id.h"
#include "memprof/symbols/locate.h"
#include "regular_file.h"

namespace memprof::symbols {
namespace {

constexpr const char* kSymfsRemedy =
    "put a copy of the recorded file at the same path under a folder, and pass --symfs FOLDER";
constexpr const char* kRebuiltRemedy = "record again, or pass --symfs with a copy of the old file";

// A debug file has the build id of its image, but neither its bytes nor its file offsets.
bool is_loadable(const ElfFile& file) {
  const bool lacks_code = std::ranges::any_of(file.sections(), [](const ElfSection& section) {
    return section.type == SHT_NOBITS && section.name == ".text";
  });
  return !file.segments().empty() && !lacks_code;
}

// Unlike the time of modification, `cp -p` and `touch` cannot set this back.
std::optional<FileTime> time_of_last_change(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    return std::nullopt;
  }
  return FileTime{status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

class ImageSearch {
 public:
  ImageSearch(const RecordedFile& recorded, const SearchPaths& paths)
      : recorded_(recorded),
        paths_(paths),
        path_(abi::without_deleted_mark(recorded.path)),
        was_deleted_(path_ != recorded.path),
        process_(recorded.pid && recorded.from_this_machine
                     ? under(paths.root, fmt::format("proc/{}", *recorded.pid))
                     : ""),
        stores_(paths, process_.empty() ? "" : process_ + "/root") {}

  Located run() const {
    if (recorded_.path == "[vdso]") {
      return vdso();
    }
    std::optional<ElfFile> image = recorded_.build_id.empty() ? by_path() : by_build_id();
    if (image) {
      return found(std::move(*image));
    }
    Located failure = explain_failure();
    if (auto kept =
            first_with_build_id({kept_binary_path(paths_.kept_binaries, recorded_.build_id)})) {
      if (paths_.use_kept_binaries) {
        return found(std::move(*kept));
      }
      failure.remedy = "pass --kept-binaries to use the copy that record kept";
    }
    FoundFile fetched = stores_.fetch(ServedFile::kExecutable, recorded_.build_id);
    if (fetched.file && is_loadable(*fetched.file)) {
      return found(std::move(*fetched.file));
    }
    if (fetched.fault) {
      failure.cause += ", and " + fetched.fault->cause;
    }
    return failure;
  }

 private:
  Located found(ElfFile image) const {
    return {std::make_shared<const Binary>(with_debug_files(std::move(image), path_, stores_))};
  }

  std::optional<ElfFile> first_with_build_id(const std::vector<std::string>& candidates) const {
    for (const std::string& path : candidates) {
      std::optional<ElfFile> file = ElfFile::open(path);
      if (file && same_build_id(recorded_.build_id, file->build_id()) && is_loadable(*file)) {
        return file;
      }
    }
    return std::nullopt;
  }

  Located vdso() const {
    std::optional<ElfFile> image = own_vdso();
    if (!image || !same_build_id(recorded_.build_id, image->build_id())) {
      image = first_with_build_id(stores_.cached(recorded_.build_id, "vdso"));
    }
    if (!image) {
      return {.cause = recorded_.build_id.empty() ? "the recording has no build id for it"
                                                  : "it is not the vdso of the running kernel",
              .remedy = "record with build ids, and report under the kernel that was recorded"};
    }
    return found(std::move(*image));
  }

  // These open even after the file is deleted. Only root may follow those of map_files.
  std::vector<std::string> links_of_process() const {
    if (process_.empty()) {
      return {};
    }
    std::vector<std::string> links{process_ + "/exe"};
    for (const char* const folder : {"/map_files", "/fd"}) {
      std::error_code error;
      for (std::filesystem::directory_iterator entry(process_ + folder, error), end;
           !error && entry != end; entry.increment(error)) {
        std::error_code closed;
        const std::string target = std::filesystem::read_symlink(*entry, closed);
        if (abi::without_deleted_mark(target) == path_) {
          links.push_back(entry->path());
        }
      }
    }
    return links;
  }

  // The id is proof, so any place will do.
  std::optional<ElfFile> by_build_id() const {
    std::vector<std::string> candidates = stores_.under_each_root(path_);
    if (!paths_.symfs.empty()) {
      candidates.push_back(under(paths_.symfs, std::filesystem::path(path_).filename().string()));
    }
    candidates.push_back(deleted_binary_path(paths_.kept_binaries, recorded_.build_id));
    std::optional<ElfFile> image = first_with_build_id(candidates);
    image = image ? image : first_with_build_id(links_of_process());
    return image ? image : first_with_build_id(stores_.debug_files(recorded_.build_id));
  }

  // The user vouches for what is under --symfs. Any other file must look untouched.
  std::optional<ElfFile> by_path() const {
    if (!paths_.symfs.empty()) {
      if (auto file = ElfFile::open(under(paths_.symfs, path_)); file && is_loadable(*file)) {
        return file;
      }
    }
    if (!recorded_.from_this_machine || (was_deleted_ && !recorded_.inode)) {
      return std::nullopt;
    }
    std::vector<std::string> candidates{under(paths_.root, path_)};
    if (!process_.empty()) {
      // With no inode to tell two files apart, the process's own view is the one to believe.
      candidates.insert(recorded_.inode ? candidates.end() : candidates.begin(),
                        under(process_ + "/root", path_));
      if (recorded_.inode) {
        std::ranges::move(links_of_process(), std::back_inserter(candidates));
      }
    }
    for (const std::string& path : candidates) {
      if (auto file = ElfFile::open(path); file && is_loadable(*file) && is_untouched(*file)) {
        return file;
      }
    }
    return std::nullopt;
  }

  // A rebuilt file often gets the inode of the one that it replaces, so the time counts too.
  // Overlay file systems put a layer number in the high bits of the inode that stat reports.
  bool is_untouched(const ElfFile& file) const {
    const std::uint64_t inode = file.stamp().inode;
    const std::optional<FileTime> changed = time_of_last_change(file.path());
    return ((inode ^ recorded_.inode.value_or(inode)) & UINT32_MAX) == 0 && changed &&
           changed <= recorded_.recording_ended.value_or(*changed);
  }

  Located explain_absence() const {
    if (!was_deleted_) {
      return {.cause = "the file is missing", .remedy = kSymfsRemedy};
    }
    const std::string cause =
        path_.starts_with("/memfd:") ? "it was loaded from a memfd" : "the file has been deleted";
    if (recorded_.build_id.empty()) {
      return {.cause = cause,
              .remedy =
                  "link it with --build-id and let memprof start the program, or put a copy "
                  "at the same path under a folder, and pass --symfs FOLDER"};
    }
    return {.cause = cause,
            .remedy =
                "report while the process runs, or put a copy under this name in a folder, "
                "and pass --symfs FOLDER; record keeps one only for a command that it starts"};
  }

  // Speaks of the file that the user would expect to be used.
  Located explain_failure() const {
    const bool in_symfs = !paths_.symfs.empty() && !is_missing(under(paths_.symfs, path_));
    const std::string path = under(in_symfs ? paths_.symfs : paths_.root, path_);
    const std::string subject = in_symfs ? "the copy under --symfs" : "the file";
    if (is_missing(path)) {
      return explain_absence();
    }
    if (const std::optional<std::string> why = why_unreadable(path)) {
      return {.cause = fmt::format("cannot read {}: {}", subject, *why),
              .remedy = "report as a user who can read it, or pass --symfs with a copy"};
    }
    const std::optional<ElfFile> file = ElfFile::open(path);
    if (!file && path_.ends_with(".dll")) {
      return {.cause = "memprof does not read DLLs",
              .remedy =
                  ".NET's code, but not its data, gets names with DOTNET_ReadyToRun=0 and "
                  "DOTNET_PerfMapEnabled=3"};
    }
    if (!file || !is_loadable(*file)) {
      return {.cause = subject + " is not a little-endian ELF program or library",
              .remedy = kSymfsRemedy};
    }
    const bool is_original = recorded_.from_this_machine && !in_symfs;
    if (!recorded_.build_id.empty()) {
      return {.cause = fmt::format("{} {} (its build id is {}, not {})", subject,
                                   is_original ? "has been rebuilt since the recording"
                                               : "is not the build that was recorded",
                                   file->build_id().empty() ? "missing" : file->build_id(),
                                   recorded_.build_id),
              .remedy = is_original ? kRebuiltRemedy : kSymfsRemedy};
    }
    if (is_original) {
      return {.cause = "the file has been rebuilt or replaced since the recording",
              .remedy = kRebuiltRemedy};
    }
    return {.cause = "the recording may be from another machine, and has no build id for this file",
            .remedy = std::string(kSymfsRemedy) + " (--symfs / if it was recorded here)"};
  }

  const RecordedFile& recorded_;
  const SearchPaths& paths_;
  std::string path_;  // without the mark of a deleted file
  bool was_deleted_;
  std::string process_;  // its folder in /proc, or empty
  FileStores stores_;
};

}  // namespace

std::string deleted_binary_path(const std::string& folder, const std::string& build_id) {
  return kept_binary_path(folder, build_id) + ".deleted";
}

Located locate_binary(const RecordedFile& file, const SearchPaths& paths) {
  return ImageSearch(file, paths).run();
}

}  // namespace memprof::symbols
