#pragma once

#include <filesystem>

namespace memprof::host {

// Where a machine's sysfs and procfs are: under "/", or under a folder that holds a copy of them.
struct HostPaths {
  std::filesystem::path root = "/";

  std::filesystem::path sys() const { return root / "sys"; }
  std::filesystem::path proc() const { return root / "proc"; }
  // A copy says nothing about this process or about the kernel that it runs on. Its pids are
  // not this kernel's, so the functions of `host` make no system call about them.
  bool is_copy() const { return root != "/"; }
};

}  // namespace memprof::host
