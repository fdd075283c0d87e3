#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/host/host_paths.h"

namespace memprof::host {

enum class Architecture : std::uint8_t { kUnknown, kX86, kArm64, kPower };

// As uname spells it: "x86_64", "aarch64", "ppc64le"; or "unknown".
std::string_view architecture_name(Architecture architecture);

// What a machine's files say of its processors. Whatever they do not say stays empty or zero.
struct CpuIdentity {
  Architecture architecture = Architecture::kUnknown;
  std::string model_name;
  // x86's hypervisor flag, or a Power guest of QEMU. arm64 guests cannot be told from here.
  bool hypervisor = false;

  std::string vendor;  // x86: "GenuineIntel", "AuthenticAMD"
  std::uint32_t family = 0;
  std::uint32_t model = 0;
  std::uint32_t stepping = 0;
  bool has_ibs = false;

  std::map<std::uint32_t, std::uint64_t> midr_by_cpu;  // arm64
  std::optional<std::uint32_t> pvr;                    // Power

  bool is_intel() const { return vendor == "GenuineIntel"; }
  bool is_amd() const { return vendor == "AuthenticAMD"; }
  std::optional<std::uint64_t> midr(std::uint32_t cpu) const;

  // The CPUID feature of perf.data: "GenuineIntel,6,143,8", "0x00000000410fd0c0" or "78,4610".
  // Empty if the processor is not known.
  std::string perf_data_cpuid() const;
};

// Asks the files and never the processor, so a copy of any machine reads the same on any host.
CpuIdentity read_cpu_identity(const HostPaths& paths);

// What names a system on a chip. Both lists are empty on most servers and PCs.
struct SocIdentity {
  std::vector<std::string> soc_ids;     // from sysfs: "i.MX8MM"
  std::vector<std::string> compatible;  // the device tree's root, board first: "fsl,imx8mm"
};

SocIdentity read_soc_identity(const HostPaths& paths);

}  // namespace memprof::host
