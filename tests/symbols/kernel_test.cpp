#include <gmock/gmock.h>

#include "fixture.h"
#include "memprof/symbols/build_id.h"

namespace memprof::symbols {
namespace {

using namespace std::string_view_literals;
using testing::HasSubstr;

constexpr std::uint64_t kText = 0xffffffff81000000;
constexpr std::uint64_t kModule = 0xffffffffc0000000;
constexpr const char* kKallsyms =
    "ffffffff81000000 T _text\n"
    "ffffffff81000000 T startup\n"
    "ffffffff81000100 T __memcpy\n"
    "ffffffff81000100 W memcpy\n"
    "ffffffff81000200 t __start_tty\n"
    "ffffffff81003000 T _etext\n"
    "ffffffff82000000 D __start_rodata\n"
    "ffffffff82000040 D jiffies\n"
    "ffffffff82000048 b table\n"
    "ffffffff82009000 B _end\n"
    "ffffffffc0000080 t ext4_write\t[ext4]\n"
    "ffffffffc0000010 t $x\t[ext4]\n"
    "ffffffffc0000000 t ext4_read\t[ext4]\n"
    "ffffffffc0100000 t xfs_read\t[xfs]\n";

// A note of another owner with the same type number, then the build id 0102abcd.
constexpr std::string_view kBuildIdNotes =
    "\6\0\0\0\1\0\0\0\3\0\0\0Linux\0\0\0\7\0\0\0"
    "\4\0\0\0\4\0\0\0\3\0\0\0GNU\0\x01\x02\xab\xcd"sv;

class Kernel : public testing::Test, protected FakeMachine {
 protected:
  Kernel() {
    root.write("proc/kallsyms", kKallsyms);
    root.write("sys/kernel/notes", kBuildIdNotes);
  }

  // The function at a runtime address, or the cause of there being no symbols.
  std::string function_at(std::uint64_t address) const {
    const Located located = locate_kernel(recorded, paths);
    return located.binary ? name_at(located.binary->functions(), address - located.shift)
                          : located.cause;
  }

  RecordedKernel recorded{
      .build_id = "0102abcd", .reference_address = kText, .from_this_machine = true};
};

TEST_F(Kernel, ReadsBuildIdsFromSysfs) {
  root.write("sys/module/ext4/notes/.note.gnu.build-id", kBuildIdNotes);
  EXPECT_EQ(kernel_build_id(root / "sys"), "0102abcd");
  EXPECT_EQ(module_build_id("ext4", root / "sys"), "0102abcd");
  EXPECT_EQ(module_build_id("xfs", root / "sys"), "");
  root.write("sys/kernel/notes", kBuildIdNotes.substr(0, kBuildIdNotes.size() - 1));
  EXPECT_EQ(kernel_build_id(root / "sys"), "");
}

TEST_F(Kernel, NamesCodeUpToTheNextSymbolOrTheEndOfItsSection) {
  EXPECT_EQ(function_at(kText - 1), "");
  EXPECT_EQ(function_at(kText), "startup");
  EXPECT_EQ(function_at(kText + 0x1ff), "memcpy");
  EXPECT_EQ(function_at(kText + 0x2fff), "__start_tty");
  EXPECT_EQ(function_at(kText + 0x3000), "");
  EXPECT_EQ(function_at(kModule + 0x20), "ext4_read");
  EXPECT_EQ(function_at(kModule + 0xfff), "ext4_write");
  EXPECT_EQ(function_at(kModule + 0x1000), "");
  EXPECT_EQ(function_at(kModule + 0x101000), "");
}

TEST_F(Kernel, NamesData) {
  const Located located = locate_kernel(recorded, paths);
  const SymbolTable& objects = located.binary->objects();
  EXPECT_EQ(name_at(objects, 0xffffffff82000000), "");
  EXPECT_EQ(name_at(objects, 0xffffffff82000047), "jiffies");
  EXPECT_EQ(name_at(objects, 0xffffffff82008fff), "table");
  EXPECT_EQ(name_at(objects, 0xffffffff82009000), "");
}

TEST_F(Kernel, AfterARestartShiftsTheSameBuildAndDropsModules) {
  recorded.reference_address = kText + 0x200000;
  EXPECT_EQ(function_at(kText + 0x200100), "memcpy");
  EXPECT_EQ(function_at(kModule), "");
  EXPECT_EQ(function_at(kModule + 0x200000), "");
  recorded.build_id.clear();
  EXPECT_THAT(function_at(kText + 0x200100), HasSubstr("restarted"));
}

TEST_F(Kernel, NeverLendsItsSymbolsToAnotherKernel) {
  recorded.build_id = "0102abce";
  EXPECT_THAT(function_at(kText), HasSubstr("not the one that was recorded"));
  recorded = {.reference_address = kText};
  EXPECT_THAT(function_at(kText), HasSubstr("another machine"));
  recorded = {.build_id = "0102abcd", .from_this_machine = true};
  EXPECT_THAT(function_at(kText), HasSubstr("where the kernel was loaded"));
}

TEST_F(Kernel, ExplainsAListThatIsOfNoUse) {
  root.write("proc/kallsyms", "0000000000000000 T _text\n0000000000000000 T startup\n");
  EXPECT_THAT(locate_kernel(recorded, paths).remedy, HasSubstr("kptr_restrict"));
  paths.kallsyms = root / "absent";
  EXPECT_THAT(function_at(kText), HasSubstr("No such file"));
  paths.kallsyms = root.write("prose", "not a list\n");
  EXPECT_THAT(function_at(kText), HasSubstr("ADDRESS TYPE NAME"));
  paths.kallsyms = root.write("partial", "ffffffff81000100 T memcpy\n");
  EXPECT_THAT(function_at(kText), HasSubstr("no symbol _text"));
}

TEST_F(Kernel, ReadsACopyAsPeopleSaveIt) {
  recorded = {.reference_address = kText};
  paths.kallsyms = root.write("copy",
                              "\xef\xbb\xbf"
                              "FFFFFFFF81000000 T _text\r\n\r\n"
                              "FFFFFFFF81000010  T  first\r\n"
                              "ffffffffc0000000 t ext4_read    [ext4]");
  EXPECT_EQ(function_at(kText + 0x10), "first");
  EXPECT_EQ(function_at(kModule), "ext4_read");
}

TEST_F(Kernel, UsesTheListInPerfsCacheWithoutItsModules) {
  recorded.from_this_machine = false;
  root.write("cache/" + build_id_entry(recorded.build_id) + "/kallsyms", kKallsyms);
  EXPECT_EQ(function_at(kText), "startup");
  EXPECT_EQ(function_at(kModule), "");
}

// In the fixture, _text is 64 bytes after `whole`.
TEST_F(Kernel, PlacesAVmlinuxByTheReferenceSymbol) {
  paths.vmlinux = fixture_path("native.so");
  EXPECT_THAT(function_at(kText), HasSubstr("not the kernel that was recorded"));
  recorded.build_id = read_build_id(paths.vmlinux);
  EXPECT_EQ(function_at(kText - 64), "whole");
  EXPECT_EQ(function_at(kText - 48), "part");

  paths.vmlinux = root.write("vmlinuz", std::string(100, 'z'));
  EXPECT_THAT(locate_kernel(recorded, paths).remedy, HasSubstr("uncompressed"));

  paths.vmlinux.clear();
  install("native.so", "usr/lib/debug/" + build_id_entry(recorded.build_id) + ".debug");
  EXPECT_EQ(function_at(kText - 48), "part");
}

}  // namespace
}  // namespace memprof::symbols
