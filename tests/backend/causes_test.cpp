#include <algorithm>
#include <cerrno>

#include "fake_kernel/fake_kernel.h"
#include "plans.h"
#include "support/host_checks.h"

namespace memprof::backend {
namespace {

std::string words_of(const Refusal& refusal) { return refusal.cause + "; " + refusal.remedy; }

// Doctor's words for a backend. A failing `record` must have the same.
std::string diagnosis(const MachineTree& tree, test::FakeKernel& kernel, const std::string& name) {
  const Machine machine = examine_machine(tree.paths(), kernel);
  const std::vector<Availability> availabilities = check_backends(machine, &kernel);
  const auto refusal = std::ranges::find(availabilities, name, &Availability::backend)->refusal;
  if (!refusal) {
    return "available";
  }
  try {
    choose_backend(machine, {.backend = name}, &kernel);
    ADD_FAILURE() << "record takes what doctor refuses";
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::EndsWith(refusal->cause));
    EXPECT_EQ(error.remedy(), refusal->remedy);
  }
  return words_of(*refusal);
}

std::string diagnosis(const MachineTree& tree, const std::string& name) {
  test::FakeKernel kernel(tree);
  return diagnosis(tree, kernel, name);
}

auto says_sudo_is_no_help() { return HasSubstr("sudo will not help"); }

TEST(Causes, Hypervisor) {
  EXPECT_THAT(diagnosis(MachineTree("guest-without-pmu"), "intel"),
              AllOf(HasSubstr("KVM guest no PMU"), says_sudo_is_no_help()));
  EXPECT_THAT(diagnosis(MachineTree("guest-without-pebs"), "intel"), HasSubstr("no PEBS"));

  MachineTree amd("zen4");
  amd.remove("@ibs_op").write("proc/cpuinfo", "vendor_id : AuthenticAMD\nflags : hypervisor\n");
  EXPECT_THAT(diagnosis(amd, "amd-ibs"), HasSubstr("virtual machine no IBS"));
  amd.write("proc/sys/kernel/osrelease", "6.6.36.3-microsoft-standard-WSL2\n");
  EXPECT_THAT(diagnosis(amd, "amd-ibs"), HasSubstr("WSL guest"));
}

TEST(Causes, AnArmCloudGuestIsToldFromBareMetalOfTheSameCloud) {
  MachineTree tree("neoverse-n1");
  tree.remove("@arm_spe_0").remove("sys/bus/platform/devices/arm,spe-v1");
  tree.write("sys/class/dmi/id/sys_vendor", "Amazon EC2\n");
  EXPECT_THAT(diagnosis(tree.write("sys/class/dmi/id/product_name", "m6g.large\n"), "arm-spe"),
              AllOf(HasSubstr("Amazon EC2 guest no SPE"), says_sudo_is_no_help()));
  EXPECT_THAT(diagnosis(tree.write("sys/class/dmi/id/product_name", "m6g.metal\n"), "arm-spe"),
              HasSubstr("firmware"));
}

TEST(Causes, AGuestWhoseThresholdRegisterIsOutOfReach) {
  MachineTree tree("skylake");
  tree.write("proc/cpuinfo", "vendor_id : GenuineIntel\nflags : hypervisor\n");
  test::FakeKernel kernel(tree);
  kernel.also_refuse = [](const test::OpenCall& call) {
    return call.attr.config1 != 0 ? ENXIO : 0;
  };
  EXPECT_THAT(diagnosis(tree, kernel, "intel"), HasSubstr("hypervisor"));
}

TEST(Causes, FirmwareSwitch) {
  MachineTree tree("zen4");
  tree.remove("@ibs_op");
  EXPECT_THAT(diagnosis(tree, "amd-ibs"), HasSubstr("kernel did not set it up"));
  tree.write("proc/cpuinfo", "vendor_id : AuthenticAMD\nflags : fpu ibs_like ibrs\n");
  EXPECT_THAT(diagnosis(tree, "amd-ibs"), AllOf(HasSubstr("BIOS"), says_sudo_is_no_help()));
}

TEST(Causes, UnloadedModule) {
  MachineTree tree("neoverse-n1");
  tree.remove("@arm_spe_0").remove("sys/bus/platform/drivers");
  EXPECT_THAT(diagnosis(tree, "arm-spe"), HasSubstr("sudo modprobe arm_spe_pmu"));
  tree.remove("sys/bus/platform/devices/arm,spe-v1");
  EXPECT_THAT(diagnosis(tree, "arm-spe"), AllOf(HasSubstr("firmware"), Not(HasSubstr("modprobe"))));
  tree.write("sys/bus/platform/devices/spe-pmu/modalias",
             "of:Nspe-pmuT(null)Carm,statistical-profiling-extension-v1\n");
  EXPECT_THAT(diagnosis(tree, "arm-spe"), HasSubstr("modprobe"));
}

TEST(Causes, Kpti) {
  MachineTree tree("neoverse-n1");
  tree.remove("@arm_spe_0");
  EXPECT_THAT(diagnosis(tree, "arm-spe"), AllOf(HasSubstr("most likely"), HasSubstr("kpti=off")));
  tree.write("proc/cmdline", "ro kpti=off\n");
  EXPECT_THAT(diagnosis(tree, "arm-spe"), Not(HasSubstr("KPTI")));
  tree.write("proc/cmdline", "ro\n");
  tree.write("sys/devices/system/cpu/vulnerabilities/meltdown", "Mitigation: PTI\n");
  EXPECT_THAT(diagnosis(tree, "arm-spe"),
              AllOf(HasSubstr("(KPTI) is on"), Not(HasSubstr("likely"))));
}

TEST(Causes, ParanoidLevel) {
  MachineTree tree("zen4", User::kOrdinary);
  EXPECT_THAT(diagnosis(tree, "amd-ibs"), AllOf(HasSubstr("it is 2"), HasSubstr("with sudo")));
  EXPECT_EQ(diagnosis(tree, "timer"), "available");
  EXPECT_THAT(diagnosis(tree.set_user(User::kContainerRoot), "amd-ibs"),
              AllOf(HasSubstr("--cap-add PERFMON"), says_sudo_is_no_help()));
  EXPECT_THAT(diagnosis(tree.set_user(User::kNamespaceRoot), "amd-ibs"),
              AllOf(HasSubstr("user namespace"), says_sudo_is_no_help()));
}

TEST(Causes, DebiansParanoidLevelYieldsOnlyToSysAdmin) {
  MachineTree tree("skylake", User::kPerfmon);
  tree.set_paranoid(3);
  for (const char* backend : {"intel", "timer"}) {
    EXPECT_THAT(diagnosis(tree, backend),
                AllOf(HasSubstr("CAP_SYS_ADMIN"), HasSubstr("kernel.perf_event_paranoid=2")));
  }
  EXPECT_THAT(error_on(tree, {}), HasSubstr("CAP_SYS_ADMIN"));
  EXPECT_EQ(diagnosis(tree.set_user(User::kRoot), "intel"), "available");
}

TEST(Causes, SeccompIsBlamedOnlyIfTheCallFails) {
  MachineTree tree("skylake");
  tree.set_user(User::kContainerRoot, true);
  EXPECT_EQ(diagnosis(tree, "intel"), "available");
  for (const int error_number : {EPERM, ENOSYS}) {
    test::FakeKernel kernel(tree.set_paranoid(4));
    kernel.machine().seccomp_errno = error_number;
    EXPECT_THAT(diagnosis(tree, kernel, "timer"),
                AllOf(HasSubstr("seccomp filter"), says_sudo_is_no_help()));
  }
}

TEST(Causes, SecurityModule) {
  const MachineTree tree("skylake");
  test::FakeKernel kernel(tree);
  kernel.also_refuse = [](const test::OpenCall&) { return EACCES; };
  EXPECT_THAT(diagnosis(tree, kernel, "intel"), HasSubstr("SELinux"));
}

TEST(Causes, LockedMemoryLimit) {
  MachineTree tree("skylake", User::kOrdinary);
  test::FakeKernel used_up(tree);
  used_up.machine().perf_mlock_kib = 0;
  used_up.machine().memlock_bytes = 0;
  EXPECT_THAT(diagnosis(tree, used_up, "intel"), HasSubstr("end other profilers"));

  tree.write("proc/sys/kernel/perf_event_mlock_kb", "0\n");
  tree.write("proc/self/limits", "Max locked memory 65536 65536 bytes\n");
  EXPECT_THAT(diagnosis(tree, "timer"), AllOf(HasSubstr("locked-memory"), HasSubstr("64 KiB")));
  EXPECT_EQ(diagnosis(tree.set_user(User::kRoot), "timer"), "available");
}

TEST(Causes, AProcessorOrKernelWithoutTheEvents) {
  MachineTree tree("skylake");
  tree.remove("@cpu/events/mem-loads").remove("@cpu/events/mem-stores");
  EXPECT_THAT(diagnosis(tree, "intel"), HasSubstr("lists neither"));
  EXPECT_THAT(diagnosis(tree.write("@cpu/caps/pmu_name", "generic_arch_v5+\n"), "intel"),
              HasSubstr("newer kernel"));
  EXPECT_THAT(diagnosis(tree.remove("@cpu"), "intel"), HasSubstr("dmesg"));
  EXPECT_THAT(error_on(tree.remove("sys"), {.backend = "intel"}), HasSubstr("mount sysfs"));
}

TEST(Causes, ACopyThatLacksAFormatFileIsStillDescribed) {
  MachineTree tree("skylake");
  EXPECT_THAT(diagnosis(tree.remove("@cpu/format/ldlat"), "intel"),
              AllOf(HasSubstr("how to encode cpu/mem-loads/"), HasSubstr("'ldlat'")));
  EXPECT_EQ(plan_on(tree).backend, "timer");
  EXPECT_EQ(sampling_events(read_machine(tree.paths())).size(), 3);
}

TEST(FailedOpen, NamesTheOneThingThatTheCallLacked) {
  const MachineTree tree("guest-without-pmu", User::kOrdinary);
  const Machine machine = read_machine(tree.paths());
  const auto words = [&](abi::EventAttr attr, pid_t pid, int error_number) {
    return words_of(explain_failed_open(machine, {"the-event", attr, pid, 3, error_number}));
  };
  const abi::EventAttr user_only{.type = abi::kTypeSoftware, .exclude_kernel = true};
  EXPECT_THAT(words(user_only, -1, EACCES), HasSubstr("whole CPUs"));
  EXPECT_THAT(words({}, 12, EACCES), HasSubstr("kernel code"));
  EXPECT_THAT(words(user_only, 12, EACCES), HasSubstr("task 12 belongs to another user"));
  EXPECT_THAT(words({.type = abi::kTypeHardware}, 12, ENOENT), HasSubstr("KVM guest no PMU"));
  EXPECT_THAT(words(user_only, 12, ESRCH), HasSubstr("no task 12"));
  EXPECT_THAT(words(user_only, -1, ENODEV), HasSubstr("CPU 3"));
  EXPECT_THAT(words(user_only, 12, EMFILE), HasSubstr("ulimit -Hn"));
  EXPECT_THAT(words(user_only, 12, ENODATA), HasSubstr("mem-loads-aux"));
  EXPECT_THAT(words({.sample_period = 4000, .freq = true}, 12, EINVAL),
              HasSubstr("refuses event the-event: Invalid argument"));
  EXPECT_THAT(words({.sample_period = 200'000, .freq = true}, 12, EINVAL),
              HasSubstr("perf_event_max_sample_rate"));
}

// Whatever this machine is, the kernel must agree with what is said of it.
TEST(ThisMachine, EveryBackendCalledAvailableOpensAsPlanned) {
  const auto kernel = host::running_kernel();
  const Machine machine = examine_machine({}, *kernel);
  const std::vector<Availability> availabilities = check_backends(machine, kernel.get());
  SKIP_WITHOUT_TIMER();
  ASSERT_FALSE(availabilities.back().refusal) << availabilities.back().refusal->cause;
  for (const Availability& availability : availabilities) {
    if (availability.refusal) {
      continue;
    }
    const PlannedEvent event =
        choose_backend(machine, {.backend = availability.backend}).plan.events[0];
    const int fd = kernel->open(event.attr, 0, static_cast<int>(event.cpus.front()), -1);
    EXPECT_GE(fd, 0) << event.name << ": " << errno_text(-fd);
    kernel->close(fd);
  }
}

}  // namespace
}  // namespace memprof::backend
