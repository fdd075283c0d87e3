#include "machine/hypervisor.h"

#include <array>
#include <string_view>

#include "memprof/host/system_files.h"

namespace memprof::backend {
namespace {

struct Sign {
  std::string_view file;
  std::string_view text;
  std::string_view hypervisor;
};

constexpr std::string_view kDmiVendor = "sys/class/dmi/id/sys_vendor";
constexpr std::string_view kDmiProduct = "sys/class/dmi/id/product_name";
constexpr std::string_view kClocks =
    "sys/devices/system/clocksource/clocksource0/available_clocksource";

// The more telling first: a cloud's guests also have KVM's clock.
constexpr std::array<Sign, 13> kSigns{{
    {"proc/sys/kernel/osrelease", "microsoft", "WSL"},
    {kDmiVendor, "Amazon EC2", "Amazon EC2"},
    {kDmiProduct, "Google Compute Engine", "Google Cloud"},
    {kDmiProduct, "VMware", "VMware"},
    {kDmiProduct, "VirtualBox", "VirtualBox"},
    {kDmiProduct, "Parallels", "Parallels"},
    {kDmiProduct, "Apple Virtualization", "macOS"},
    {"sys/hypervisor/type", "xen", "Xen"},
    {kClocks, "kvm-clock", "KVM"},
    {kDmiProduct, "KVM", "KVM"},
    {kDmiVendor, "QEMU", "QEMU"},
    {kDmiProduct, "Virtual Machine", "Hyper-V"},
    {"sys/firmware/devicetree/base/compatible", "linux,dummy-virt", ""},
}};

}  // namespace

std::optional<std::string> find_hypervisor(const host::HostPaths& paths,
                                           const host::CpuIdentity& cpu) {
  const auto has = [&](std::string_view file, std::string_view text) {
    return host::read_text(paths.root / file).value_or("").find(text) != std::string::npos;
  };
  // x86 says for certain whether there is one. A cloud's bare-metal machines bear its name too.
  const bool is_x86 = cpu.architecture == host::Architecture::kX86;
  if (!cpu.hypervisor && (is_x86 || has(kDmiProduct, "metal"))) {
    return std::nullopt;
  }
  for (const Sign& sign : kSigns) {
    if (has(sign.file, sign.text)) {
      return std::string(sign.hypervisor);
    }
  }
  return cpu.hypervisor ? std::optional<std::string>("") : std::nullopt;
}

}  // namespace memprof::backend
