#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "memprof/symbols/build_id.h"
#include "memprof/symbols/locate.h"
#include "report/report_fixture.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::uint64_t kKernelText = 0xffffffff81000000;
constexpr std::uint64_t kModuleText = 0xffffffffc0200000;

class KernelModules : public Reporting {
 protected:
  void record(const std::string& path, const std::string& build_id = "") {
    builder.features.kernel_release = "6.1";
    builder.mmap(0, {.mode = abi::CpuMode::kKernel,
                     .pid = abi::kAbsent,
                     .start = kKernelText,
                     .length = 1 << 24,
                     .file_offset = kKernelText,
                     .prot = abi::kProtExecute,
                     .path = "[kernel.kallsyms]_text"});
    builder.mmap(0, {.mode = abi::CpuMode::kKernel,
                     .pid = abi::kAbsent,
                     .start = kModuleText,
                     .length = 1 << 16,
                     .build_id = build_id,
                     .prot = abi::kProtExecute,
                     .path = path});
    add({.ip = kModuleText + 0x48});
  }

  std::string kallsyms_with(std::uint64_t start, std::string_view module) const {
    return folder.write("proc/kallsyms",
                        fmt::format("{:x} T _text\n{:x} t pcm_open\t[{}]\n{:x} t pcm_read\t[{}]\n",
                                    kKernelText, start, module, start + 0x40, module));
  }

  // As in a real module, each section's symbols count from zero. Gives its build id.
  std::string build_module(const std::string& path) const {
    const auto function = [](const char* section, const char* name) {
      return fmt::format(".section {0},\"ax\"\n.type {1},%function\n{1}: .skip 64\n.size {1},64\n",
                         section, name);
    };
    folder.write("module.s", function(".text", "pcm_open") + function(".text", "pcm_read") +
                                 function(".init.text", "pcm_init") + function(".init.text", "a"));
    const std::string file = folder.write(path, "");
    const Outcome built = run_program(
        {"cc", "-r", "-nostdlib", "-Wl,--build-id", "module.s", "-o", file}, folder.path());
    EXPECT_EQ(built.status, 0) << built.err;
    return symbols::read_build_id(file);
  }
};

TEST_F(KernelModules, AreNamedFromKallsymsOnlyWhereItHasThemAsRecorded) {
  record("[snd_pcm]");
  const std::string options = "-s sym,dso --kallsyms " + kallsyms_with(kModuleText, "snd_pcm");
  EXPECT_THAT(rows(options, "sym,dso"), ElementsAre("pcm_read|[snd_pcm]"));
  kallsyms_with(kModuleText, "other");
  EXPECT_THAT(rows(options, "sym,dso"), ElementsAre("in [snd_pcm]|[snd_pcm]"));
  EXPECT_THAT(run("report", options).err,
              HasSubstr("[snd_pcm]: the kernel's symbols do not include this module"));
  kallsyms_with(kModuleText - 0x100, "snd_pcm");
  EXPECT_THAT(rows(options, "sym"), ElementsAre("in [snd_pcm]"));
  EXPECT_THAT(run("report", options).err, HasSubstr("has the module at another address"));
}

TEST_F(KernelModules, OneThatTheRunningKernelHasLoadedAgainIsNotNamedFromIt) {
  const symbols::SearchPaths paths{.root = folder.path()};
  const auto cause = [&] {
    return symbols::locate_kernel_module(
               {.name = "[snd_pcm]", .addresses = {kModuleText, kModuleText + (1 << 16)}},
               symbols::locate_kernel({.reference_address = kKernelText, .from_this_machine = true},
                                      paths),
               paths)
        .cause;
  };
  kallsyms_with(kModuleText, "snd_pcm");
  EXPECT_EQ(cause(), "");
  kallsyms_with(kModuleText + 0x1000, "snd_pcm");
  EXPECT_THAT(cause(), HasSubstr("loaded again"));
}

TEST_F(KernelModules, AreNamedFromTheirOwnFileIfItIsTheRecordedBuild) {
  SKIP_WITHOUT_TOOL("cc");
  folder.write("symfs/lib/modules/6.1/modules.dep",
               "kernel/sound/snd-pcm.ko.xz: kernel/snd.ko.xz\n");
  const std::string file = "symfs/usr/lib/debug/lib/modules/6.1/kernel/sound/snd-pcm.ko";
  record("[snd_pcm]", build_module(file));
  const std::string options = "-s sym,dso --symfs " + folder / "symfs";
  EXPECT_THAT(rows(options, "sym,dso"), ElementsAre("pcm_read|[snd_pcm]"));
  builder.records.clear();
  record("[snd_pcm]", std::string(40, '1'));
  EXPECT_THAT(rows(options, "sym"), ElementsAre("in [snd_pcm]"));
}

TEST_F(KernelModules, InAFileOfPerfsAreFoundByTheirPath) {
  SKIP_WITHOUT_TOOL("cc");
  build_module("symfs/lib/modules/6.1/snd-pcm.ko");
  record("/lib/modules/6.1/snd-pcm.ko.zst");
  EXPECT_THAT(rows("-s sym,dso --symfs " + folder / "symfs", "sym,dso"),
              ElementsAre("pcm_read|[snd_pcm]"));
}

}  // namespace
}  // namespace memprof::test
