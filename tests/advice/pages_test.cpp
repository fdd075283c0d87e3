#include <sstream>

#include <nlohmann/json.hpp>

#include "report/wait_fixture.h"

// Made-up runs of a second on hardware, with ticks of a millisecond.
namespace memprof::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::uint64_t kMiB = 1 << 20;

class AdviseOnMemory : public Waiting {
 protected:
  AdviseOnMemory() {
    start(Source::kHardware);
    work = function("work");
  }

  void allocate(std::uint64_t bytes, abi::HeapCall call = abi::HeapCall::kMalloc) {
    builder.allocation({.pid = kPid, .start = kData, .size = bytes, .from = now, .call = call},
                       {0x1234});
  }
  void release() { builder.heap.objects.back().until = ++now; }

  void tick_at(std::uint64_t offset, const abi::DataSource& source, std::uint32_t cpu = 0) {
    add({.ip = work,
         .time = now += kTickNs,
         .addr = kData + offset,
         .cpu = cpu,
         .period = kTickNs,
         .data_src = source.pack()},
        1, builder.events.size() - 1);
    builder.pages.push_back({kPid, home, now, (kData + offset) / 4096 * 4096, page_size});
  }
  void fault_at(std::uint64_t offset) {
    tick_at(offset, {.op = abi::kOpStore, .dtlb = abi::kTlbFault});
  }
  // A slow load, and a tick on it.
  void wait_at(std::uint64_t offset, const abi::DataSource& source, std::uint32_t cpu = 0) {
    add({.ip = work,
         .time = now += kTickNs,
         .addr = kData + offset,
         .cpu = cpu,
         .weight = 60'000,
         .data_src = source.pack()});
    builder.pages.push_back({kPid, home, now, (kData + offset) / 4096 * 4096, page_size});
    tick_at(offset, {.op = abi::kOpLoad}, cpu);
  }

  nlohmann::json findings() {
    return nlohmann::json::parse(run("advise", named("--format json")).out)["findings"];
  }
  // Of those kinds that are tested here.
  Rows kinds() {
    Rows found = members_of(findings(), "kind");
    std::erase_if(found, [](const std::string& kind) {
      return kind != "page_faults" && kind != "huge_pages" && kind != "numa";
    });
    return found;
  }
  std::string screen() {
    std::string words;
    std::istringstream lines(run("advise", named("")).out);
    for (std::string word; lines >> word;) {
      words += word + ' ';
    }
    return words;
  }
  std::pair<double, double> gain_ms() {
    const nlohmann::json first = findings().at(0);
    return {first["gain_low_ns"].get<double>() / 1e6, first["gain_high_ns"].get<double>() / 1e6};
  }

  std::uint64_t work = 0;
  std::uint64_t now = 10;
  std::uint64_t page_size = 4096;
  std::uint32_t home = 0;
};

class AdviseOnPages : public AdviseOnMemory {
 protected:
  AdviseOnPages() {
    trial = {.mode = "madvise",
             .huge_page_bytes = 2 * kMiB,
             .small_walk_ps = 10'000,
             .huge_walk_ps = 500,
             .small_faults_ns = 500'000,
             .kept_small_faults_ns = 500'000,
             .fastest_huge_fault_ns = 100'000,
             .slowest_huge_fault_ns = 120'000};
    compute(function("divide"), 500);
  }

  void walk_over(std::uint64_t bytes) {
    allocate(bytes);
    abi::DataSource source = abi::DataSource::unpack(kLoadFromL2);
    source.dtlb = abi::kTlbMiss;
    for (std::uint64_t index = 0; index < 500; ++index) {
      wait_at(index * 7919 * 4096 % bytes, source);
    }
  }
  void sweep(std::uint64_t bytes, std::uint64_t ticks, std::uint64_t first = 0) {
    for (std::uint64_t index = 0; index < ticks; ++index) {
      fault_at(first + bytes / ticks * index);
    }
  }
  void map_heap() {
    builder.mmap(1, {.pid = kPid,
                     .start = kData,
                     .length = 4096 * kMiB,
                     .prot = abi::kProtWrite,
                     .path = "[heap]"});
  }

  perfdata::PageTrial& trial = builder.counts.page_trial;
};

TEST_F(AdviseOnPages, ABufferThatIsTakenAgainShouldBeReused) {
  for (int round = 0; round < 50; ++round) {
    allocate(40 * kMiB);
    sweep(40 * kMiB, 10);
    release();
  }
  compute(function("__munmap"), 100);
  EXPECT_THAT(kinds(), ElementsAre("page_faults"));
  EXPECT_EQ(findings()[0]["sampled_wait_ns"], 600 * kTickNs);
  EXPECT_GT(gain_ms().second, 500) << "giving the pages back goes too";
  EXPECT_THAT(screen(), HasSubstr("out of the loop"));
}

TEST_F(AdviseOnPages, ABufferOfWhichLittleIsTouchedIsCheaperToTakeThanToClear) {
  for (int round = 0; round < 50; ++round) {
    allocate(1024 * kMiB, abi::HeapCall::kCalloc);
    sweep(1024 * kMiB, 10);
    release();
    builder.heap.counts.push_back(
        {builder.heap.stacks.size() - 1, {1, 1024 * kMiB, 1, 1024 * kMiB, now - 1, now, 1, 1}});
  }
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AdviseOnPages, AFirstTouchCanOnlyBeMadeCheaperAndOnlyWhereItIs) {
  allocate(2000 * kMiB);
  sweep(2000 * kMiB, 500);
  EXPECT_THAT(kinds(), ElementsAre("huge_pages"));
  EXPECT_NEAR(gain_ms().first, 500 - 120, 1);
  EXPECT_NEAR(gain_ms().second, (500 - 100) * 1.118, 1) << "the wait's error is 11.8%";
  trial.slowest_huge_fault_ns = 7'000'000;
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AdviseOnPages, AHeapThatShrinksAndGrowsNeedsTheAllocatorsThresholds) {
  map_heap();
  for (std::uint64_t round = 0; round < 50; ++round) {
    sweep(40 * kMiB, 10, round * 8192);
  }
  EXPECT_THAT(kinds(), ElementsAre("page_faults"));
  EXPECT_THAT(screen(), HasSubstr("glibc.malloc.trim_threshold"));
}

TEST_F(AdviseOnPages, AHeapThatOnlyGrowsIsNotTakenAgainHoweverSlowItsFaults) {
  map_heap();
  sweep(100 * kMiB, 500);
  EXPECT_THAT(kinds(), ElementsAre("huge_pages"));
  EXPECT_THAT(screen(), HasSubstr("glibc.malloc.hugetlb=1"));
}

TEST_F(AdviseOnPages, HugePagesPromiseWhatTheRecordedMachineGave) {
  walk_over(16 * kMiB);
  EXPECT_THAT(kinds(), ElementsAre("huge_pages"));
  EXPECT_GT(gain_ms().first, 200);
  EXPECT_LE(findings()[0]["gain_high_ns"], findings()[0]["wait_ns"]);
  EXPECT_THAT(screen(), AllOf(HasSubstr("MADV_HUGEPAGE"), HasSubstr("saved 95% of that")));
  trial.huge_walk_ps = 9500;
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AdviseOnPages, AGuestThatReturnsFreePagesMayPayMoreThanTheTrialDid) {
  walk_over(1024 * kMiB);
  trial.huge_walk_ps = 9000;
  EXPECT_THAT(kinds(), ElementsAre("huge_pages"));
  trial.returns_free_pages = true;
  EXPECT_THAT(kinds(), IsEmpty());
  EXPECT_THAT(screen(), HasSubstr("could cost more than they save"));
}

TEST_F(AdviseOnPages, TheHostsWorkIsNotChargedTwiceWhereTheTrialsSmallPagesPaidForIt) {
  walk_over(1024 * kMiB);
  trial.huge_walk_ps = 9000;
  trial.returns_free_pages = true;
  trial.small_faults_ns = 160'000;
  trial.kept_small_faults_ns = 160'000;
  EXPECT_THAT(kinds(), IsEmpty());
  trial.kept_small_faults_ns = 40'000;
  EXPECT_THAT(kinds(), ElementsAre("huge_pages"));
}

TEST_F(AdviseOnPages, AnObjectInHugePagesNeedsNone) {
  page_size = 2 * kMiB;
  walk_over(512 * kMiB);
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AdviseOnPages, WithoutATrialNothingIsPromised) {
  walk_over(512 * kMiB);
  trial = {};
  EXPECT_THAT(kinds(), IsEmpty());
  EXPECT_THAT(screen(), HasSubstr("Record again"));
  trial.mode = "never";
  EXPECT_THAT(screen(), HasSubstr("They were off"));
}

// CPU N is on node N.
class AdviseOnNuma : public AdviseOnMemory {
 protected:
  AdviseOnNuma() {
    builder.features.nodes = {{.id = 0, .cpus = {0}}, {.id = 1, .cpus = {1}}};
    compute(function("divide"), 200);
    allocate(64 * kMiB);
  }

  void use(std::uint32_t cpu, std::uint64_t first, std::uint64_t bytes) {
    abi::DataSource source = abi::DataSource::unpack(kLoadFromRam);
    source.remote = cpu != home;
    source.lvl = cpu != home ? abi::kLvlHit | abi::kLvlRemoteRam1 : source.lvl;
    work = function(fmt::format("use_{}_{}", cpu, first));
    for (std::uint64_t index = 0; index < 400; ++index) {
      wait_at(first + bytes / 400 * index, source, cpu);
    }
  }
};

TEST_F(AdviseOnNuma, AnObjectThatOneNodeUsesBelongsThere) {
  use(1, 0, 64 * kMiB);
  EXPECT_THAT(kinds(), ElementsAre("numa"));
  EXPECT_THAT(screen(), AllOf(HasSubstr("lies on node 0 (100%), and is used from node 1 (100%)"),
                              HasSubstr("--preferred=1")));
  EXPECT_LT(gain_ms().second, 300) << "local memory is slow too";
}

TEST_F(AdviseOnNuma, PartsThatEachHaveOneUserShouldBeFirstWrittenByIt) {
  use(0, 0, 32 * kMiB);
  use(1, 32 * kMiB, 32 * kMiB);
  EXPECT_THAT(screen(), HasSubstr("Initialize the object in parallel"));
}

TEST_F(AdviseOnNuma, WhatEveryNodeUsesCanOnlyBeSpread) {
  use(0, 0, 64 * kMiB);
  use(1, 0, 64 * kMiB);
  EXPECT_THAT(screen(), HasSubstr("--interleave=all"));
  EXPECT_EQ(gain_ms().first, 0);
}

TEST_F(AdviseOnNuma, WhatLiesWithItsUsersGetsNoAdvice) {
  use(0, 0, 32 * kMiB);
  home = 1;
  use(1, 32 * kMiB, 32 * kMiB);
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AdviseOnNuma, WithNoPlacesItSaysWhatToRecord) {
  use(1, 0, 64 * kMiB);
  builder.pages.clear();
  EXPECT_THAT(kinds(), IsEmpty());
  EXPECT_THAT(screen(), HasSubstr("--phys-data"));
}

}  // namespace
}  // namespace memprof::test
