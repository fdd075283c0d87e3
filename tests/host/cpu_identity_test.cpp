#include "memprof/host/cpu_identity.h"

#include <gmock/gmock.h>

#include "support/temp_dir.h"

namespace memprof::host {
namespace {

CpuIdentity identity_from(const test::TempDir& dir, std::string_view cpuinfo) {
  dir.write("proc/cpuinfo", cpuinfo);
  return read_cpu_identity({dir.path()});
}

TEST(CpuIdentity, ReadsX86) {
  const CpuIdentity cpu =
      identity_from({},
                    "processor\t: 0\nvendor_id\t: GenuineIntel\n"
                    "cpu family\t: 6\nmodel\t\t: 143\nmodel name\t: Xeon: 8480\n"
                    "stepping\t: 8\nflags\t\t: fpu hypervisor pebs\n");
  EXPECT_EQ(cpu.architecture, Architecture::kX86);
  EXPECT_TRUE(cpu.is_intel());
  EXPECT_TRUE(cpu.hypervisor);
  EXPECT_EQ(cpu.model_name, "Xeon: 8480");
  EXPECT_EQ(cpu.perf_data_cpuid(), "GenuineIntel,6,143,8");
}

TEST(CpuIdentity, AFlagMustMatchWhole) {
  EXPECT_FALSE(identity_from({}, "vendor_id : AuthenticAMD\nflags : no_hypervisor\n").hypervisor);
}

TEST(CpuIdentity, ReadsPower) {
  const CpuIdentity cpu =
      identity_from({},
                    "processor\t: 0\ncpu\t\t: POWER9\nrevision\t: 2.2 (pvr 004e 1202)\n\n"
                    "model\t\t: IBM pSeries (emulated by qemu)\n");
  EXPECT_EQ(cpu.architecture, Architecture::kPower);
  EXPECT_EQ(cpu.pvr, 0x004e1202U);
  EXPECT_TRUE(cpu.hypervisor);
  EXPECT_EQ(cpu.perf_data_cpuid(), "78,4610");
}

TEST(CpuIdentity, ReadsEachArmCoreFromSysfsOrElseCpuinfo) {
  const test::TempDir dir;
  dir.write("sys/devices/system/cpu/cpu1/regs/identification/midr_el1", "0x00000000410fd811\n");
  const CpuIdentity cpu = identity_from(dir,
                                        "processor : 0\nCPU implementer : 0x41\nCPU variant : 0x3\n"
                                        "CPU part : 0xd0c\nCPU revision : 1\n\nprocessor : 1\n");
  EXPECT_EQ(cpu.architecture, Architecture::kArm64);
  EXPECT_EQ(cpu.midr(0), 0x413fd0c1U);
  EXPECT_EQ(cpu.midr(1), 0x410fd811U);
  EXPECT_EQ(cpu.midr(2), std::nullopt);
  EXPECT_EQ(cpu.perf_data_cpuid(), "0x00000000413fd0c1");
}

TEST(CpuIdentity, SaysNothingOfAMachineWithoutFiles) {
  const test::TempDir dir;
  EXPECT_EQ(read_cpu_identity({dir.path()}).architecture, Architecture::kUnknown);
  EXPECT_EQ(read_cpu_identity({dir.path()}).perf_data_cpuid(), "");
  dir.write("proc/sys/kernel/arch", "aarch64\n");
  EXPECT_EQ(read_cpu_identity({dir.path()}).architecture, Architecture::kArm64);
}

}  // namespace
}  // namespace memprof::host
