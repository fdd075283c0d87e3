// Constructed recordings with known answers. Each is drawn several times over: MEMPROF_TEST_DRAWS
// says how many.

#include <cstdlib>
#include <functional>

#include <nlohmann/json.hpp>

#include "c2c/scenario.h"
#include "memprof/base/text.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using enum Op;

constexpr std::uint64_t kAt = Scenario::kLine;

std::vector<Step> plain_counters(std::uint64_t first, std::uint64_t second,
                                 std::uint32_t other = 102) {
  return {{101, first, kSnoopedLoad},
          {101, first, kStore},
          {other, second, kSnoopedLoad},
          {other, second, kStore}};
}

// Both threads take the same steps.
std::vector<Step> by_both(const std::vector<std::pair<std::uint64_t, Op>>& accesses) {
  std::vector<Step> steps;
  for (const auto& [offset, op] : accesses) {
    steps.insert(steps.end(), {{101, kAt + offset, op}, {102, kAt + offset, op}});
  }
  return steps;
}

abi::MmapRecord file_page(std::uint64_t start, std::uint32_t flags, std::string path = "/dev/shm/a",
                          std::uint64_t inode = 7) {
  return {.start = start,
          .length = 4096,
          .minor = 1,
          .inode = inode,
          .prot = abi::kProtRead | abi::kProtWrite,
          .flags = flags,
          .path = std::move(path)};
}

class Verdicts : public testing::TestWithParam<Hardware> {
 protected:
  static void each_draw(const std::function<void(Scenario&)>& check) {
    const char* const wanted = std::getenv("MEMPROF_TEST_DRAWS");
    const std::uint64_t draws = parse_unsigned(wanted != nullptr ? wanted : "2").value();
    for (unsigned seed = 1; seed <= draws; ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      Scenario scenario(GetParam(), seed);
      check(scenario);
    }
  }
};

std::string hardware_name(const testing::TestParamInfo<Hardware>& test) {
  return std::array{"Pebs", "Ibs", "Spe"}.at(test.index);
}

INSTANTIATE_TEST_SUITE_P(On, Verdicts,
                         testing::Values(Hardware::kPebs, Hardware::kIbs, Hardware::kSpe),
                         hardware_name);

TEST_P(Verdicts, NeighbouringPlainCountersAreFalseSharing) {
  each_draw([](Scenario& scenario) {
    scenario.mix(200, plain_counters(kAt, kAt + 8));
    EXPECT_THAT(scenario.lines("address,verdict,samples"), ElementsAre("0x70000000|false|200"));
    EXPECT_THAT(scenario.offsets("offset,readers,writers,role"),
                ElementsAre("0|[101]|[101]|private", "8|[102]|[102]|private"));
  });
}

TEST_P(Verdicts, NeighbouringAtomicCountersAreFalseSharing) {
  each_draw([](Scenario& scenario) {
    scenario.mix(200, {{101, kAt, kLockedLoad}, {102, kAt + 8, kLockedLoad}});
    EXPECT_THAT(scenario.lines("verdict,advice"),
                ElementsAre(testing::StartsWith(
                    "false|Put the data at +0 and the data at +8 on separate lines")));
  });
}

TEST_P(Verdicts, NeedNoSnoops) {
  each_draw([](Scenario& scenario) {
    scenario.mix(200, {{101, kAt, kStore}, {102, kAt + 8, kLoad}});
    EXPECT_THAT(scenario.lines("verdict,advice"),
                ElementsAre(testing::StartsWith(
                    "false|Move the data at +8 to a line apart from the data at +0")));
  });
}

TEST_P(Verdicts, OneCounterIsTrueSharing) {
  each_draw([](Scenario& scenario) {
    scenario.mix(200, plain_counters(kAt + 8, kAt + 8));
    EXPECT_THAT(scenario.lines("verdict,advice"),
                ElementsAre(testing::StartsWith("true|Padding will not help")));
    EXPECT_THAT(scenario.offsets("offset,writers"), ElementsAre("8|[101,102]"));
  });
}

TEST_P(Verdicts, ALockBesideTheDataThatItGuardsIsTrueSharing) {
  each_draw([](Scenario& scenario) {
    scenario.mix(
        300, by_both({{0, kLockedLoad}, {0, kLockedLoad}, {0, kStore}, {8, kLoad}, {8, kStore}}));
    EXPECT_THAT(scenario.verdicts(), ElementsAre("true"));
  });
}

TEST_P(Verdicts, TheDataOfALockIsNotPrivateToTheThreadThatHasMostOfItsSamples) {
  each_draw([](Scenario& scenario) {
    for (int round = 0; round < 6; ++round) {
      scenario.mix(400, {{101, kAt, kLockedLoad},
                         {102, kAt, kLockedLoad},
                         {101, kAt, kStore},
                         {102, kAt, kStore},
                         {101, kAt + 8, kStore}});
      scenario.mix(1, {{102, kAt + 8, kStore}});
    }
    EXPECT_THAT(scenario.verdicts(), ElementsAre("true"));
  });
}

TEST_P(Verdicts, ALockBesideDataThatIsOnlyReadIsMixed) {
  each_draw([](Scenario& scenario) {
    scenario.mix(20, {{100, kAt + 8, kStore}});
    scenario.mix(300, by_both({{0, kLockedLoad}, {0, kStore}, {8, kSnoopedLoad}}));
    EXPECT_THAT(scenario.verdicts(), ElementsAre("mixed"));
    EXPECT_THAT(scenario.offsets("offset,role,separate"),
                ElementsAre("0|shared|false", "8|read_only|true"));
    EXPECT_THAT(scenario.lines("advice"),
                ElementsAre(testing::MatchesRegex(
                    "Move the data at \\+8 to .*padding will not help the data at \\+0.*")));
  });
}

TEST_P(Verdicts, ANeighbourWithFewSamplesIsNotCleared) {
  each_draw([](Scenario& scenario) {
    for (int round = 0; round < 4; ++round) {
      scenario.mix(40, by_both({{0, kLockedLoad}, {0, kStore}}));
      scenario.add({round % 2 == 0 ? 101U : 102U, kAt + 8, kSnoopedLoad});
    }
    scenario.mix(40, by_both({{0, kLockedLoad}, {0, kStore}}));
    EXPECT_THAT(scenario.verdicts(), ElementsAre("true"));
    EXPECT_THAT(
        scenario.lines("advice"),
        ElementsAre(testing::HasSubstr("too few samples show whether to move the data at +8")));
  });
}

TEST_P(Verdicts, TheTwoIndexesOfARingAreMixed) {
  each_draw([](Scenario& scenario) {
    scenario.mix(300, {{101, kAt, kStore},
                       {102, kAt, kSnoopedLoad},
                       {102, kAt + 8, kStore},
                       {101, kAt + 8, kSnoopedLoad}});
    EXPECT_THAT(scenario.verdicts(), ElementsAre("mixed"));
    EXPECT_THAT(scenario.offsets("separate"), ElementsAre("true", "true"));
    EXPECT_THAT(scenario.lines("advice"),
                ElementsAre(testing::AllOf(
                    testing::StartsWith(
                        "Put the data at +0 and the data at +8 on separate lines (64 bytes apart)"),
                    testing::Not(testing::HasSubstr("will not help")))));
  });
}

TEST_P(Verdicts, ASparselySampledHistogramIsNeverFalseSharing) {
  each_draw([](Scenario& scenario) {
    std::vector<std::pair<std::uint64_t, Op>> bins;
    for (std::uint64_t offset = 0; offset < 64; offset += 4) {
      bins.emplace_back(offset, kLockedLoad);
    }
    scenario.mix(60, by_both(bins));
    EXPECT_THAT(scenario.verdicts(), ElementsAre("true"));
  });
}

TEST_P(Verdicts, AnOccasionalTotalLeavesCountersFalselyShared) {
  each_draw([](Scenario& scenario) {
    for (int total = 0; total < 3; ++total) {
      scenario.mix(200, plain_counters(kAt, kAt + 8));
      scenario.add({100, kAt, kSnoopedLoad});
      scenario.add({100, kAt + 8, kLoad});
    }
    EXPECT_THAT(scenario.verdicts(), ElementsAre("false"));
  });
}

TEST_P(Verdicts, ThreadsThatInheritASlotDoNotShareIt) {
  each_draw([](Scenario& scenario) {
    for (std::uint32_t tid = 101; tid < 109; tid += 2) {
      scenario.mix(100, {{tid, kAt, kLockedLoad}, {tid + 1, kAt + 8, kLockedLoad}});
    }
    EXPECT_THAT(scenario.verdicts(), ElementsAre("false"));
  });
}

TEST_P(Verdicts, AFewHandoversThatMissAFieldWithTwoWritersDoNotShowFalseSharing) {
  each_draw([](Scenario& scenario) {
    for (const auto& [writer, reader] : {std::pair(101U, 102U), std::pair(102U, 101U)}) {
      for (int step = 0; step < 8; ++step) {
        scenario.add({writer, kAt, kStore});
        scenario.add({reader, kAt + 8, kSnoopedLoad});
      }
    }
    EXPECT_THAT(scenario.lines("verdict,doubt"), ElementsAre("unknown|few_samples"));
  });
}

TEST_P(Verdicts, PaddedCountersAreNotContended) {
  each_draw([](Scenario& scenario) {
    scenario.mix(200, {{101, kAt + 56, kStore}, {102, kAt + 64, kStore}});
    EXPECT_THAT(scenario.verdicts("--show-all"), IsEmpty());
    EXPECT_THAT(scenario.run().out, HasSubstr("No contended line was seen."));
    EXPECT_THAT(scenario.verdicts("--double-cl"), ElementsAre("false"));
    EXPECT_THAT(scenario.offsets("offset", "--double-cl"), ElementsAre("56", "64"));
  });
}

TEST_P(Verdicts, ReadOnlyDataIsNotContendedEvenWithSnoops) {
  each_draw([](Scenario& scenario) {
    scenario.mix(30, {{100, kAt, kStore}, {100, kAt + 8, kStore}});
    scenario.mix(300, by_both({{0, kSnoopedLoad}, {8, kSnoopedLoad}}));
    EXPECT_THAT(scenario.verdicts(), IsEmpty());
    EXPECT_THAT(scenario.run().out, HasSubstr("that no rival was seen to write"));
    EXPECT_THAT(scenario.lines("verdict,doubt", "--show-all"), ElementsAre("unknown|no_writer"));
  });
}

TEST_P(Verdicts, PhasesAreNotContention) {
  each_draw([](Scenario& scenario) {
    for (std::uint32_t phase = 0; phase < 20; ++phase) {
      const std::uint32_t tid = 101 + phase % 2;
      scenario.add({tid, kAt, kSnoopedLoad});
      // The other spins meanwhile, so it is running too.
      scenario.mix(100, {{tid, kAt, kLoad}, {tid, kAt, kStore}, {203 - tid, kAt + 512, kLoad}});
    }
    EXPECT_THAT(scenario.verdicts(), IsEmpty());
  });
}

TEST_P(Verdicts, PhasesOverABufferAreNotContentionThoughEachLineHasFewSamples) {
  each_draw([](Scenario& scenario) {
    for (std::uint32_t phase = 0; phase < 20; ++phase) {
      std::vector<Step> steps;
      steps.reserve(100);
      for (std::uint64_t line = 0; line < 100; ++line) {
        steps.push_back({101 + phase % 2, kAt + 64 * line, phase % 2 == 0 ? kStore : kLoad});
      }
      scenario.mix(100, steps);
    }
    EXPECT_THAT(scenario.verdicts(), IsEmpty());
  });
}

TEST_P(Verdicts, OnlyTheContendedStretchCounts) {
  each_draw([](Scenario& scenario) {
    scenario.mix(500, {{101, kAt, kStore}});
    scenario.now += 1'000'000'000;
    scenario.mix(100, plain_counters(kAt, kAt + 8));
    scenario.now += 1'000'000'000;
    scenario.mix(500, {{102, kAt, kStore}});
    EXPECT_THAT(scenario.lines("verdict,samples"), ElementsAre("false|100"));
  });
}

TEST_P(Verdicts, FewSamplesGiveNoVerdict) {
  each_draw([](Scenario& scenario) {
    for (int round = 0; round < 2; ++round) {
      scenario.add({101, kAt, kStore});
      scenario.add({102, kAt + 8, kSnoopedLoad});
    }
    EXPECT_THAT(scenario.lines("verdict,doubt"), ElementsAre("unknown|few_samples"));
  });
}

TEST_P(Verdicts, ThreadsThatTakeTurnsOnOneCpuGetNoVerdict) {
  each_draw([](Scenario& scenario) {
    scenario.on_one_cpu = true;
    for (std::uint32_t turn = 0; turn < 20; ++turn) {
      scenario.mix(turn < 10 ? 1 : 30, {{101 + turn % 2, kAt + turn % 2 * 8, kStore}});
    }
    EXPECT_THAT(scenario.lines("verdict,doubt"), ElementsAre("unknown|one_cpu"));
    EXPECT_THAT(scenario.run().out, HasSubstr("where this may be false sharing"));
  });
}

TEST_P(Verdicts, AFileIsOneLineAtAnyAddressAndUnderAnyName) {
  each_draw([](Scenario& scenario) {
    abi::MmapRecord second_page = file_page(kAt, abi::kMapShared);
    second_page.file_offset = 4096;
    abi::MmapRecord whole = file_page(2 * kAt, abi::kMapShared, "/dev/shm/a (deleted)");
    whole.length = 8192;
    scenario.map(100, second_page);
    scenario.map(200, whole);
    scenario.mix(200, plain_counters(kAt, 2 * kAt + 4096 + 8, 201));
    EXPECT_THAT(scenario.lines("address,verdict,pids"), ElementsAre("0x70000000|false|[100,200]"));
  });
}

TEST_P(Verdicts, AnonymousSharedMemoryIsOneLineAfterAFork) {
  for (const std::uint64_t inode : {0, 7}) {
    each_draw([&](Scenario& scenario) {
      scenario.map(100, file_page(kAt, abi::kMapShared, "/dev/zero (deleted)", inode));
      scenario.builder.fork({200, 100, 200, 100, ++scenario.now});
      scenario.mix(200, plain_counters(kAt, kAt, 200));
      EXPECT_THAT(scenario.verdicts(), ElementsAre("true"));
    });
  }
}

TEST_P(Verdicts, ProcessesShareNeitherPrivatePagesNorDifferentFiles) {
  each_draw([](Scenario& scenario) {
    scenario.map(100, file_page(kAt, abi::kMapPrivate));
    scenario.builder.fork({200, 100, 200, 100, ++scenario.now});
    for (const std::uint32_t pid : {100, 200}) {
      scenario.map(pid, file_page(2 * kAt, abi::kMapShared, "/dev/zero (deleted)", pid));
      scenario.map(pid, file_page(3 * kAt, abi::kMapShared, "/dev/zero (deleted)", 0));
    }
    for (const std::uint64_t address : {kAt, 2 * kAt, 3 * kAt, 4 * kAt}) {
      scenario.mix(100, plain_counters(address, address + 8, 200));
    }
    EXPECT_THAT(scenario.verdicts(), IsEmpty());
  });
}

TEST_P(Verdicts, TwoHeapObjectsOnOneLineAreFalseSharing) {
  each_draw([](Scenario& scenario) {
    scenario.allocate(kAt, 16, 0x2000);
    scenario.allocate(kAt + 32, 16, 0x3000);
    scenario.mix(200, plain_counters(kAt, kAt + 40));
    EXPECT_THAT(scenario.lines("verdict,advice"),
                ElementsAre(testing::MatchesRegex("false\\|.* 2 separate allocations .*")));
    EXPECT_THAT(scenario.offsets("offset,object_offset"), ElementsAre("0|0", "40|8"));
  });
}

TEST_P(Verdicts, ABlockThatThreadsAllocateInTurnIsNotShared) {
  each_draw([](Scenario& scenario) {
    for (std::uint32_t life = 0; life < 100; ++life) {
      const std::uint32_t object = scenario.allocate(kAt, 32, 0x2000);
      scenario.add({101 + life % 2, kAt + life % 2 * 8, kLockedLoad});
      scenario.release(object);
    }
    EXPECT_THAT(scenario.verdicts(), IsEmpty());
  });
}

TEST_P(Verdicts, NeighboursThatAreAllocatedAgainAndAgainAreFalseSharing) {
  each_draw([](Scenario& scenario) {
    for (std::uint32_t life = 0; life < 100; ++life) {
      const std::uint64_t address = kAt + life % 2 * 32;
      const std::uint32_t object = scenario.allocate(address, 32, 0x2000);
      scenario.add({101 + life % 2, address, kLockedLoad});
      scenario.release(object);
    }
    EXPECT_THAT(scenario.verdicts(), ElementsAre("false"));
  });
}

TEST_P(Verdicts, APageThatThreadsMapInTurnIsNotShared) {
  each_draw([](Scenario& scenario) {
    for (std::uint32_t life = 0; life < 100; ++life) {
      scenario.map(100, file_page(kAt, abi::kMapPrivate, "//anon", 0));
      scenario.add({101 + life % 2, kAt, kLockedLoad});
    }
    EXPECT_THAT(scenario.verdicts(), IsEmpty());
  });
}

TEST_P(Verdicts, LocalAndRemoteSnoopsAreCountedApart) {
  Scenario scenario(GetParam());
  for (int round = 0; round < 30; ++round) {
    scenario.add({101, kAt, kStore});
    scenario.add({102, kAt + 8, round % 3 == 0 ? kRemoteLoad : kSnoopedLoad});
  }
  EXPECT_THAT(scenario.lines("hitm,local_hitm,remote_hitm,peer,local_peer,remote_peer"),
              ElementsAre(GetParam() == Hardware::kSpe ? "null|null|null|30|20|10"
                                                       : "30|20|10|null|null|null"));
  EXPECT_THAT(scenario.run().out, HasSubstr("(20 local, 10 remote)"));
}

}  // namespace
}  // namespace memprof::test
