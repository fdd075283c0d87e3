#include "timer/timer_resolver.h"

#include <sys/auxv.h>

#include <array>
#include <filesystem>

#include <gtest/gtest.h>

#include "memprof/abi/data_source.h"
#include "memprof/abi/task_records.h"
#include "memprof/decode/instruction.h"
#include "memprof/symbols/binary.h"
#include "support/host_checks.h"
#include "support/memprof.h"
#include "support/temp_dir.h"

namespace memprof::capture {
namespace {

using decode::TimerGap;

constexpr std::uint32_t kResolvedPid = 100;
constexpr std::uint64_t kMappedAt = 0x7f0000000000;
constexpr std::optional<TimerGap> kHasAddress;

// A copy of `gather` is mapped whole in a process that exists only in the records.
class TimerResolverTest : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::copy_file(test::program_path("gather"), program);
    const symbols::Binary binary({.image = symbols::ElfFile::open(program).value()});
    const symbols::ElfFile& file = *binary.image();
    SKIP_IF(!test::kHasDecoder, kArchitecture);
    build_id = file.build_id();
    mapping = {.pid = kResolvedPid,
               .tid = kResolvedPid,
               .start = kMappedAt,
               .length = round_up(file.stamp().size, 4096),
               .inode = file.stamp().inode,
               .prot = abi::kProtRead | abi::kProtExecute,
               .path = program};
    exec(kResolvedPid);
    map(mapping);
    for (std::uint32_t i = 0; i < binary.functions().size(); ++i) {
      if (const symbols::Symbol symbol = binary.functions()[i]; symbol.name == "gather") {
        const auto code = std::ranges::find_if(file.segments(), &symbols::Segment::executable);
        find_load(kMappedAt + code->file_offset + (symbol.start - code->address), symbol.size);
      }
    }
    ASSERT_NE(after_load, 0);
  }

  void find_load(std::uint64_t start, std::uint64_t size) {
    for (std::uint64_t ip = start; ip < start + size; ++ip) {
      abi::Sample sample = sample_at(kResolvedPid, ip);
      after_load = resolver.resolve(sample, abi::CpuMode::kUser).gap ? after_load : ip;
    }
  }

  abi::Sample sample_at(std::uint32_t pid, std::uint64_t ip) const {
    return {.ip = ip, .pid = pid, .regs_abi = abi::kRegsAbi64, .user_regs = bytes_of(registers)};
  }

  std::optional<TimerGap> gap_in(std::uint32_t pid, std::uint64_t shift = 0) {
    abi::Sample sample = sample_at(pid, after_load + shift);
    return resolver.resolve(sample, abi::CpuMode::kUser).gap;
  }

  // Maps a changed copy of the first mapping in its place.
  template <typename Change>
  std::optional<TimerGap> gap_with(Change change) {
    abi::MmapRecord changed = mapping;
    change(changed);
    map(changed);
    return gap_in(kResolvedPid);
  }

  void map(const abi::MmapRecord& mmap) {
    abi::encode_mmap2(records_, mmap, layout_, {});
    deliver();
  }
  void exec(std::uint32_t pid) {
    abi::encode_comm(records_, {.pid = pid, .tid = pid, .name = "gather", .exec = true}, layout_,
                     {});
    deliver();
  }
  void task(abi::RecordType type, const abi::TaskRecord& record) {
    abi::encode_task(records_, type, record, layout_, {});
    deliver();
  }

  test::TempDir root;
  std::string program = root / "gather";
  LiveTasks tasks;
  TimerResolver resolver{tasks, host::HostPaths{.root = root.path()}};
  abi::MmapRecord mapping;
  std::string build_id;
  std::uint64_t after_load = 0;
  std::array<std::uint64_t, 33> registers{};

 private:
  void deliver() {
    abi::for_each_record(records_.bytes(),
                         [&](abi::RecordView record) { tasks.apply({record, layout_}); });
    records_.clear();
  }

  abi::SampleLayout layout_{abi::EventAttr{}};
  ByteBuffer records_;
};

TEST_F(TimerResolverTest, SetsAddressDirectionAndIpAndInventsNothingElse) {
  registers.fill(0x1000);
  abi::Sample sample = sample_at(kResolvedPid, after_load);
  ASSERT_EQ(resolver.resolve(sample, abi::CpuMode::kUser).gap, kHasAddress);
  EXPECT_NE(sample.addr, 0);
  EXPECT_LT(sample.ip, after_load);
  EXPECT_GE(sample.ip, after_load - 15);
  EXPECT_EQ(abi::DataSource::unpack(sample.data_src), abi::DataSource{.op = abi::kOpLoad});
  EXPECT_EQ(sample.weight, 0);
}

TEST_F(TimerResolverTest, KernelAndThirtyTwoBitSamplesKeepTheirIpAndHaveNoDirection) {
  abi::Sample sample = sample_at(kResolvedPid, after_load);
  sample.addr = 1;
  EXPECT_EQ(resolver.resolve(sample, abi::CpuMode::kKernel).gap, TimerGap::kKernel);
  sample.regs_abi = abi::kRegsAbi32;
  EXPECT_EQ(resolver.resolve(sample, abi::CpuMode::kUser).gap, TimerGap::kUnsupported);
  EXPECT_EQ(sample.ip, after_load);
  EXPECT_EQ(sample.addr, 0);
  EXPECT_EQ(abi::DataSource::unpack(sample.data_src).op, 0);
}

#ifdef __x86_64__
TEST_F(TimerResolverTest, ATickInAPageFaultIsMarkedAndKeepsItsIp) {
  registers.fill(0x1000);
  abi::Sample load = sample_at(kResolvedPid, after_load);
  ASSERT_EQ(resolver.resolve(load, abi::CpuMode::kUser).gap, kHasAddress);
  registers[8] = load.ip;
  registers[9] = 1U << 16;
  const auto expect_fault = [&](abi::Sample tick, abi::CpuMode mode, const abi::Sample& access) {
    const std::uint64_t ip = tick.ip;
    tick.user_regs = tick.user_regs.first(18 * sizeof(std::uint64_t));
    resolver.resolve(tick, mode);
    EXPECT_EQ(tick.ip, ip);
    EXPECT_EQ(tick.addr, access.addr);
    EXPECT_EQ(abi::DataSource::unpack(tick.data_src),
              (abi::DataSource{.op = abi::DataSource::unpack(access.data_src).op,
                               .dtlb = abi::kTlbMiss | abi::kTlbFault}));
  };
  expect_fault(sample_at(kResolvedPid, load.ip), abi::CpuMode::kUser, load);
  expect_fault(sample_at(kResolvedPid, 0xffffffff81000000), abi::CpuMode::kKernel, load);
  expect_fault(sample_at(kResolvedPid + 1, load.ip), abi::CpuMode::kUser, {});

  LiveTasks no_tasks;
  TimerResolver of_stores(no_tasks, {}, abi::AccessTypes::kStores);
  abi::Sample tick = sample_at(kResolvedPid, load.ip);
  tick.user_regs = tick.user_regs.first(18 * sizeof(std::uint64_t));
  of_stores.resolve(tick, abi::CpuMode::kUser);
  EXPECT_EQ(abi::DataSource::unpack(tick.data_src).dtlb, abi::kTlbMiss | abi::kTlbFault);
}
#endif

TEST_F(TimerResolverTest, AForkInheritsMappingsAndAnExecDropsThem) {
  task(abi::RecordType::kFork, {.pid = 101, .parent_pid = kResolvedPid, .tid = 101});
  EXPECT_EQ(gap_in(101), kHasAddress);
  exec(101);
  EXPECT_EQ(gap_in(101), TimerGap::kUnreadable);
  EXPECT_EQ(gap_in(kResolvedPid), kHasAddress);

  task(abi::RecordType::kFork,
       {.pid = 102, .parent_pid = kResolvedPid, .tid = 102, .synthesized = true});
  EXPECT_EQ(gap_in(102), TimerGap::kUnreadable);
}

TEST_F(TimerResolverTest, AProcessLastsAsLongAsItsLastThread) {
  task(abi::RecordType::kFork, {.pid = kResolvedPid, .parent_pid = kResolvedPid, .tid = 101});
  task(abi::RecordType::kExit, {.pid = kResolvedPid, .tid = kResolvedPid});
  EXPECT_EQ(gap_in(kResolvedPid), kHasAddress);
  task(abi::RecordType::kExit, {.pid = kResolvedPid, .tid = 101});
  EXPECT_EQ(gap_in(kResolvedPid), TimerGap::kUnreadable);
}

TEST_F(TimerResolverTest, ALaterMappingReplacesOnlyWhatItCovers) {
  const auto map_jit = [&](std::uint64_t start, std::uint64_t length) {
    map({.pid = kResolvedPid,
         .start = start,
         .length = length,
         .prot = mapping.prot,
         .path = "//anon"});
  };
  map_jit(after_load - 64, 64);
  map_jit(after_load + 1, 64);
  EXPECT_EQ(gap_in(kResolvedPid), kHasAddress);
  map_jit(after_load, 1);
  EXPECT_EQ(gap_in(kResolvedPid), TimerGap::kNoFunction);
}

TEST_F(TimerResolverTest, CountsFromTheMappingsOffset) {
  abi::MmapRecord second = mapping;
  second.file_offset = 64;
  second.start += 0x10000000 + second.file_offset;
  map(second);
  EXPECT_EQ(gap_in(kResolvedPid, 0x10000000), kHasAddress);
}

TEST_F(TimerResolverTest, UsesOnlyTheFileThatWasMapped) {
  EXPECT_EQ(gap_with([](auto& mmap) { ++mmap.inode; }), TimerGap::kUnreadable);
  EXPECT_EQ(gap_with([](auto& mmap) { mmap.path += ".missing"; }), TimerGap::kUnreadable);
  EXPECT_EQ(gap_with([](auto& mmap) { mmap.build_id = "0123456789"; }), TimerGap::kUnreadable);
  EXPECT_EQ(gap_with([&](auto& mmap) { mmap.build_id = build_id; }), kHasAddress);
}

TEST_F(TimerResolverTest, CodeThatCanBeRewrittenIsNotTheFiles) {
  EXPECT_EQ(gap_with([](auto& mmap) { mmap.prot |= abi::kProtWrite; }), TimerGap::kNoFunction);
  EXPECT_EQ(gap_with([](auto& mmap) { mmap.path = "/memfd:jit (deleted)"; }),
            TimerGap::kNoFunction);
}

TEST_F(TimerResolverTest, FindsAFileInTheRootOfAContainer) {
  std::filesystem::create_directories(root / "proc/100/root/app");
  std::filesystem::rename(program, root / "proc/100/root/app/gather");
  EXPECT_EQ(gap_with([](auto& mmap) { mmap.path = "/app/gather"; }), kHasAddress);
}

TEST_F(TimerResolverTest, FindsADeletedProgram) {
  std::filesystem::create_directories(root / "proc/100");
  std::filesystem::rename(program, root / "proc/100/exe");
  EXPECT_EQ(gap_with([](auto& mmap) { mmap.path += " (deleted)"; }), kHasAddress);
}

TEST_F(TimerResolverTest, ForgetsAFileThatWasRewrittenInPlace) {
  root.write("gather", "#!/bin/sh\n");
  EXPECT_EQ(gap_with([](auto&) {}), TimerGap::kUnreadable);
}

TEST_F(TimerResolverTest, ReadsTheVdso) {
  SKIP_IF(getauxval(AT_SYSINFO_EHDR) == 0, kEmulated) << "this process has no vdso";
  map({.pid = 101, .start = kMappedAt, .length = 8192, .prot = mapping.prot, .path = "[vdso]"});
  int addresses = 0;
  for (std::uint64_t offset = 0; offset < 8192; ++offset) {
    abi::Sample sample = sample_at(101, kMappedAt + offset);
    addresses += resolver.resolve(sample, abi::CpuMode::kUser).gap ? 0 : 1;
  }
  EXPECT_GT(addresses, 0);
}

}  // namespace
}  // namespace memprof::capture
