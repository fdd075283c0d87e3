#include "memprof/host/soc_identity.h"

#include <algorithm>

#include "memprof/base/text.h"
#include "memprof/host/system_files.h"

namespace memprof::host {

SocIdentity read_soc_identity(const HostPaths& paths) {
  SocIdentity soc;
  // The number in "soc0" is only the order of registration, and firmware may register first.
  // The bus holds links to the devices, and a copy of sysfs may have kept either.
  for (const auto& folder : {paths.sys() / "bus/soc/devices", paths.sys() / "devices"}) {
    for (const std::string& name : folder_entries(folder)) {
      const auto id = name.starts_with("soc") ? read_text(folder / name / "soc_id") : std::nullopt;
      if (id && std::ranges::count(soc.soc_ids, *id) == 0) {
        soc.soc_ids.push_back(*id);
      }
    }
  }

  auto compatible = read_text(paths.sys() / "firmware/devicetree/base/compatible");
  if (!compatible) {
    compatible = read_text(paths.proc() / "device-tree/compatible");
  }
  if (compatible) {
    const auto entries = split(*compatible, '\0');
    soc.compatible.assign(entries.begin(), entries.end());
  }
  return soc;
}

}  // namespace memprof::host
