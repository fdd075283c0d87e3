#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace memprof::pmu {

// The mapfiles and JSON files under a folder, on disk or built into the program.
class TableFolder {
 public:
  static TableFolder built_in();
  // Throws Error if `root` cannot be listed or holds no such file.
  static TableFolder on_disk(const std::filesystem::path& root);

  bool is_built_in() const { return !root_; }
  // Relative to the folder, in order.
  const std::vector<std::filesystem::path>& files() const { return files_; }
  // Without a byte-order mark. Throws Error.
  std::string read(const std::filesystem::path& file) const;
  // As messages and list-events show it.
  std::string name_of(const std::filesystem::path& file) const;

 private:
  std::optional<std::filesystem::path> root_;
  std::vector<std::filesystem::path> files_;
};

}  // namespace memprof::pmu
