#pragma once

#include <string>
#include <vector>

#include "memprof/host/host_paths.h"

namespace memprof::host {

// What names a system on a chip. Both lists are empty on most servers and PCs.
struct SocIdentity {
  std::vector<std::string> soc_ids;     // from sysfs: "i.MX8MM"
  std::vector<std::string> compatible;  // the device tree's root, board first: "fsl,imx8mm"
};

SocIdentity read_soc_identity(const HostPaths& paths);

}  // namespace memprof::host
