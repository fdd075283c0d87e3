#include "kernel/running_tasks.h"

#include <filesystem>
#include <fstream>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "memprof/abi/task_records.h"
#include "support/temp_dir.h"

namespace memprof::capture {
namespace {

class RunningTasks : public testing::Test {
 protected:
  // A line for each record.
  std::vector<std::string> described() const {
    std::vector<std::string> lines;
    abi::for_each_record(records.bytes(), [&](abi::RecordView record) {
      EXPECT_EQ(origin.layout.decode_trailer(record)->id, 77);
      if (record.type() == abi::RecordType::kFork) {
        const auto task = *abi::decode_task(record);
        EXPECT_TRUE(task.synthesized);
        lines.push_back(fmt::format("fork {}/{} of {}", task.pid, task.tid, task.parent_pid));
      } else if (record.type() == abi::RecordType::kComm) {
        lines.push_back("comm " + abi::decode_comm(record)->name);
      } else {
        const auto map = *abi::decode_mmap(record);
        lines.push_back(fmt::format("map {:x}+{:x} @{:x} prot {} flags {} inode {} {}", map.start,
                                    map.length, map.file_offset, map.prot, map.flags, map.inode,
                                    map.path));
      }
    });
    return lines;
  }

  test::TempDir root;
  host::HostPaths paths{root.path()};
  RecordOrigin origin{
      .layout = abi::SampleLayout({.sample_type = abi::kSampleIdentifier, .sample_id_all = true}),
      .id = 77};
  ByteBuffer records;
};

TEST_F(RunningTasks, AProcessIsReadThroughAThreadThatStillRuns) {
  root.write("proc/50/task/50/stat", "");
  root.write("proc/50/task/7/stat", "");
  root.write("proc/50/status", "Name:\tmain: 1\nState:\tZ (zombie)\nTgid:\t50\nPPid:\t1\n");
  root.write("proc/7/status", "Name:\tworker\nState:\tR (running)\nTgid:\t50\nVmRSS:\t8 kB\n");
  EXPECT_FALSE(describe_process(paths, 50, origin, records)) << "its mappings are hidden";
  records.clear();

  root.write("proc/7/maps",
             "1000-3000 r-xp 00002000 08:01 131      /opt/my tool (deleted)\n"
             "3000-4000 ---p 00000000 00:00 0 \n"
             "4000-5000 rw-p 00000000 00:00 0 \n"
             "5000-6000 rw-s 00000000 00:1a 9        /dev/shm/x\n");
  EXPECT_TRUE(describe_process(paths, 50, origin, records));
  EXPECT_THAT(
      described(),
      testing::ElementsAre("fork 50/50 of 1", "comm main: 1", "fork 50/7 of 50", "comm worker",
                           "map 1000+2000 @2000 prot 5 flags 2 inode 131 /opt/my tool (deleted)",
                           "map 4000+1000 @0 prot 3 flags 2 inode 0 //anon",
                           "map 5000+1000 @0 prot 3 flags 1 inode 9 /dev/shm/x"));
}

TEST_F(RunningTasks, AProcessThatHasGoneGivesNothing) {
  EXPECT_TRUE(describe_process(paths, 50, origin, records));
  EXPECT_EQ(records.size(), 0);
}

TEST_F(RunningTasks, TheKernelIsPlacedByItsText) {
  root.write(
      "proc/kallsyms",
      "0000000000000000 A fixed_percpu_data\nffffffff81000000 T _text\n"
      "ffffffff81000040 T _stext\nffffffff81000100 t poke_text\nffffffff82000000 T _etext\n");
  root.write("proc/modules",
             "xfs 8192 1 - Live 0xffffffffc0a00000 (E)\nloop 20480 0 - Live 0xffffffffc09ff000\n");
  EXPECT_TRUE(describe_kernel(paths, origin, records));
  EXPECT_THAT(described(),
              testing::ElementsAre("map ffffffff81000000+1000000 @ffffffff81000000 prot 5 flags 0 "
                                   "inode 0 [kernel.kallsyms]_text",
                                   "map ffffffffc09ff000+1000 @0 prot 5 flags 0 inode 0 [loop]",
                                   "map ffffffffc0a00000+2000 @0 prot 5 flags 0 inode 0 [xfs]"));
}

TEST_F(RunningTasks, AKernelThatListsNoTextIsPlacedByStext) {
  root.write("proc/kallsyms", "ffff800080010000 T _stext\nffff800081010000 D _etext\n");
  EXPECT_TRUE(describe_kernel(paths, origin, records));
  EXPECT_THAT(described(),
              testing::ElementsAre("map ffff800080010000+1000000 @ffff800080010000 prot 5 flags 0 "
                                   "inode 0 [kernel.kallsyms]_stext"));
}

TEST_F(RunningTasks, AKernelWithHiddenAddressesIsLeftOut) {
  root.write("proc/kallsyms", "0000000000000000 T _text\n0000000000000000 T _etext\n");
  EXPECT_FALSE(describe_kernel(paths, origin, records));
  EXPECT_EQ(records.size(), 0);
}

TEST(HiddenMappings, AreNamedAndRootIsNotToldToBeRoot) {
  const test::TempDir folder;
  std::filesystem::create_directories(folder / "proc/1");
  std::ofstream(folder / "proc/1/status") << "Name:\tinit\nTgid:\t1\n";
  const std::vector<pid_t> pids = {1, 2, 3, 4, 5};
  const std::string note = hidden_mappings_note({folder.path()}, pids, true);
  EXPECT_THAT(note, testing::HasSubstr("init (pid 1), pid 2, pid 3 and 2 more"));
  EXPECT_THAT(note, testing::Not(testing::HasSubstr("as root")));
  EXPECT_THAT(hidden_mappings_note({folder.path()}, pids, false), testing::HasSubstr("as root"));
}

}  // namespace
}  // namespace memprof::capture
