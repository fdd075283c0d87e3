#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/host/host_paths.h"
#include "support/temp_dir.h"

namespace memprof::test {

enum class User : std::uint8_t {
  kRoot,
  kOrdinary,
  kPerfmon,        // not root, but with CAP_PERFMON
  kContainerRoot,  // root with Docker's default capabilities
  kNamespaceRoot,  // root with every capability, but only in a user namespace
};

// The sysfs and procfs of a machine that tests/machines/*.txt describe, in a temporary folder.
// It starts with root as its user and perf_event_paranoid at 2.
class MachineTree {
 public:
  explicit MachineTree(std::string_view name, User user = User::kRoot);

  host::HostPaths paths() const { return {.root = folder_.path()}; }
  std::string root() const { return folder_.path(); }

  // Paths are relative to the root, and "@cpu/type" is short for that file of a PMU.
  MachineTree& write(std::string_view path, std::string_view text);
  MachineTree& remove(std::string_view path);
  MachineTree& set_user(User user, bool seccomp = false);
  MachineTree& set_paranoid(int level);

 private:
  TempDir folder_;
};

// nehalem, skylake, sapphire-rapids, granite-rapids, alder-lake, arrow-lake-h, guest-without-pebs,
// guest-without-pmu, zen3, zen4, zen5, neoverse-n1, two-spe, power8, power9, power10 and so on.
std::vector<std::string> machine_names();

}  // namespace memprof::test
