#include <random>

#include <nlohmann/json.hpp>

#include "memprof/perfdata/line_notes.h"
#include "report/wait_fixture.h"

// Advice that follows from the order of accesses, on recordings whose every figure is known.
namespace memprof::test {
namespace {

using abi::LineUse;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class AccessOrder : public Waiting {
 protected:
  static constexpr std::uint16_t kRamCycles = 300;

  // A loop that waits for 600 ms of 1,000.
  void SetUp() override {
    start(Source::kProbe);
    loop = function("loop");
    miss(loop, 600);
    compute(function("rest"), 400);
  }

  // Twenty bursts, whose lines are `interval` instructions apart. `change` makes each line.
  void bursts(std::uint16_t interval,
              const std::function<void(LineUse&, unsigned, unsigned)>& change) {
    for (unsigned burst = 0; burst < 20; ++burst) {
      perfdata::BurstLines lines{kPid, kPid, (burst + 1) * kTickNs};
      for (unsigned line = 0; line < 24; ++line) {
        LineUse& use = lines.lines.emplace_back(
            LineUse{.ip = loop,
                    .address = kData + random_() % (1 << 24) * 64,
                    .used_bytes = 0xff,
                    .step = 1 << 20,
                    .instruction = static_cast<std::uint16_t>((line + 1) * interval),
                    .cycles = kRamCycles,
                    .flags = LineUse::kWhole});
        change(use, burst, line);
      }
      perfdata::encode_line_note(builder.records, lines);
    }
  }

  void scans(std::int32_t stride, std::uint64_t used_bytes, std::uint64_t column_bytes) {
    bursts(10, [&](LineUse& use, unsigned burst, unsigned line) {
      use.address = kData + burst * column_bytes +
                    std::uint64_t{line} * static_cast<unsigned>(std::max(stride, 64));
      use.step = stride;
      use.used_bytes = used_bytes;
      use.flags |= LineUse::kInScan;
    });
  }

  void chases(std::uint8_t flags) {
    bursts(10, [&](LineUse& use, unsigned /*burst*/, unsigned line) {
      use.depth = static_cast<std::uint8_t>(line);
      use.flags |= line != 0 ? flags : 0;
    });
  }

  // Whatever they are, they keep to the limits.
  nlohmann::json findings() {
    const auto advice = nlohmann::json::parse(run("advise", named("--format json")).out);
    for (const nlohmann::json& finding : advice["findings"]) {
      EXPECT_LT(finding["gain_low_ns"], finding["gain_high_ns"]);
      EXPECT_LE(finding["gain_high_ns"], finding["wait_ns"]);
      EXPECT_EQ(finding["sampled_wait_ns"], 600 * kTickNs);
      EXPECT_NEAR(finding["wait_ns"].get<double>() / kTickNs,
                  600 + 67 + (finding["kind"] == "prefetch" ? 150 : 240), 1)
          << "with its error and later costs";
      EXPECT_LE(finding["gain_high_ns"].get<double>() - finding["gain_low_ns"].get<double>(),
                400.0 * kTickNs);
    }
    return advice["findings"];
  }
  Rows kinds() { return members_of(findings(), "kind"); }
  std::string columns() {
    return members_of(json(named("--sort=pattern,used_bytes"))["wait"]["rows"],
                      "pattern,used_bytes")
        .at(0);
  }

  std::uint64_t loop = 0;

 private:
  std::mt19937 random_{1};
};

TEST_F(AccessOrder, AWalkDownTheColumnsIsToBeSwapped) {
  scans(8000, 0xff, 8);
  EXPECT_EQ(columns(), "strided|8");
  ASSERT_THAT(kinds(), ElementsAre("loop_order"));
  EXPECT_THAT(findings()[0]["evidence"],
              HasSubstr("steps by 8,000 bytes, to a new page each time, and uses 8 of the 64"));
  const std::string screen = text(named(""));
  EXPECT_THAT(screen, HasSubstr("Swapping the loops in loop should save"));
  EXPECT_TRUE(fits_one_screen(screen));
  EXPECT_THAT(text(named("--format html")), HasSubstr("<b>Edit</b><span>Swap the loops"));
}

TEST_F(AccessOrder, AnUnrolledLoopHasTheStepOfItsSource) {
  bursts(10, [&](LineUse& use, unsigned burst, unsigned line) {
    use.ip = loop + std::uint64_t{line % 4} * 16;
    use.address = kData + std::uint64_t{burst} * 8 + std::uint64_t{line} * 2000;
    use.step = 8000;
    use.flags |= LineUse::kInScan;
  });
  ASSERT_THAT(kinds(), ElementsAre("loop_order"));
  EXPECT_THAT(findings()[0]["evidence"], HasSubstr("steps by 2,000 bytes, and uses"));
}

TEST_F(AccessOrder, AGainIsAShareOfKernelTimeThatATimerSkippedToo) {
  scans(8000, 0xff, 8);
  timer_only(function("elsewhere"), 100);
  const std::uint64_t sampled_ns = json(named("-s sym"))["wait"]["cpu_ns"];
  builder.counts.command = {
      .cpu_ns = 4 * sampled_ns, .ticked_ns = sampled_ns, .system_ns = 3 * sampled_ns};
  const auto advice = nlohmann::json::parse(run("advise", named("--format json")).out);
  const auto percent = [&](const char* key) {
    return 25 * advice["findings"][0][key].get<double>() / static_cast<double>(sampled_ns);
  };
  EXPECT_THAT(text(named("")),
              HasSubstr(fmt::format("save {:.0f}% to {:.0f}%", percent("gain_low_ns"),
                                    percent("gain_high_ns"))));
}

TEST_F(AccessOrder, AWalkDownOneColumnHasNoLoopsToSwap) {
  scans(256, 0xff, 256);
  ASSERT_THAT(kinds(), ElementsAre("split"));
  EXPECT_TRUE(findings()[0]["code"].is_null());
}

TEST_F(AccessOrder, ADenseScanGetsNoAdvice) {
  scans(8, UINT64_MAX, 4096 + 64);
  EXPECT_EQ(columns(), "sequential|64");
  EXPECT_THAT(kinds(), IsEmpty());
  EXPECT_THAT(run("advise", named("")).out, HasSubstr("can forecast a gain for none"));
}

TEST_F(AccessOrder, MissesThatComeOneAtATimeAreToBePrefetched) {
  bursts(200, [](LineUse& /*use*/, unsigned /*burst*/, unsigned /*line*/) {});
  EXPECT_EQ(columns(), "random|8");
  ASSERT_THAT(kinds(), ElementsAre("prefetch"));
  EXPECT_THAT(findings()[0]["evidence"], HasSubstr("one at a time, with some 200 instructions"));
}

TEST_F(AccessOrder, MissesThatOverlapAlreadyAreNot) {
  bursts(5, [](LineUse& use, unsigned /*burst*/, unsigned line) {
    use.cycles = line < 15 ? 5 : kRamCycles;
  });
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AccessOrder, NorAreThoseOfAShortLoopThatTheCoreHadAllGotPast) {
  builder.settings.level_times = {.l3_limit = 100, .ram_median = 300, .skipping_scan = 7500};
  bursts(5, [](LineUse& use, unsigned /*burst*/, unsigned /*line*/) { use.cycles = 5; });
  EXPECT_THAT(kinds(), IsEmpty());
}

class FifteenInFlight : public AccessOrder {
 protected:
  auto kinds_with_room_for(std::uint64_t misses) {
    builder.settings.level_times = {
        .l3_limit = 100, .ram_median = 300, .skipping_scan = 300'000 / misses};
    bursts(20, [](LineUse& use, unsigned /*burst*/, unsigned line) {
      use.cycles = line < 15 ? 5 : kRamCycles;
    });
    return kinds();
  }
};

TEST_F(FifteenInFlight, AreEnoughForACoreThatHasRoomForFewMore) {
  EXPECT_THAT(kinds_with_room_for(16), IsEmpty());
}

TEST_F(FifteenInFlight, MayGainLittleOnOneThatHasRoomForTwenty) {
  ASSERT_THAT(kinds_with_room_for(20), ElementsAre("prefetch"));
  EXPECT_EQ(findings()[0]["gain_low_ns"], 0);
}

TEST_F(FifteenInFlight, AreToBePrefetchedOnOneThatHasRoomForForty) {
  EXPECT_THAT(kinds_with_room_for(40), ElementsAre("prefetch"));
}

TEST_F(AccessOrder, NorAreThoseOfAShortLoopWithStrayMissesAmongThem) {
  bursts(5, [](LineUse& use, unsigned burst, unsigned line) {
    use.cycles = line == 1 || line == 14 || (burst == 0 && line == 23) ? kRamCycles : 5;
  });
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AccessOrder, NorAreThoseThatTheProgramPrefetches) {
  bursts(200, [](LineUse& use, unsigned /*burst*/, unsigned /*line*/) {
    use.flags |= LineUse::kPrefetched;
  });
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AccessOrder, NorAreThoseOfWhichEveryFewNeedsAMiss) {
  bursts(200, [](LineUse& use, unsigned /*burst*/, unsigned line) {
    use.depth = line % 3 == 2 ? 1 : 0;
  });
  EXPECT_EQ(columns(), "random|8");
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AccessOrder, IndexesThatLeadToOneAnotherInArraysAreToBePrefetchedInStages) {
  builder.allocation({.pid = kPid, .start = kData, .size = 1 << 30}, {0x1234});
  bursts(200, [](LineUse& use, unsigned /*burst*/, unsigned line) {
    use.depth = static_cast<std::uint8_t>(line % 3);
  });
  ASSERT_THAT(kinds(), ElementsAre("prefetch"));
  EXPECT_THAT(findings()[0]["edit"], HasSubstr("prefetch in stages"));
}

TEST_F(AccessOrder, ButNotIfTheirChainHasNoEnd) {
  builder.allocation({.pid = kPid, .start = kData, .size = 1 << 30}, {0x1234});
  chases(0);
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AccessOrder, AGatherIsNoChaseThoughShortBurstsMissTheScanOfItsIndexes) {
  bursts(200, [&](LineUse& use, unsigned burst, unsigned line) {
    const bool saw_scan = burst % 10 == 0;
    if (line % 2 == 0) {
      use.ip = loop + 16;
      use.step = saw_scan ? 8 : 0;
      use.flags |= saw_scan ? LineUse::kInScan : 0;
    } else {
      use.depth = saw_scan ? 0 : 1;
    }
  });
  EXPECT_EQ(columns(), "random|8");
  EXPECT_THAT(kinds(), ElementsAre("prefetch"));
}

TEST_F(AccessOrder, OnePrefetchServesEveryArrayOfALoop) {
  constexpr std::uint64_t kOtherData = kData + (1 << 30);
  builder.allocation({.pid = kPid, .start = kData, .size = 1 << 30}, {0x1234});
  builder.mmap(1, {.pid = kPid, .start = kOtherData, .length = 1 << 29, .path = "/data/prices"});
  miss(loop + 16, 300, kOtherData);
  bursts(200, [&](LineUse& use, unsigned /*burst*/, unsigned line) {
    if (line % 2 != 0) {
      use.ip = loop + 16;
      use.address = kOtherData + use.address % (1 << 29);
    }
  });
  const auto found = nlohmann::json::parse(run("advise", named("--format json")).out)["findings"];
  ASSERT_THAT(members_of(found, "kind"), ElementsAre("prefetch"));
  EXPECT_EQ(found[0]["sampled_wait_ns"], 900 * kTickNs);
  EXPECT_THAT(found[0]["edit"], HasSubstr("Do the same for the access in loop to file prices"));
}

TEST_F(AccessOrder, AListIsKnownByItsLinkThoughItsDataWaitsLonger) {
  miss(loop + 16, 300);
  bursts(10, [&](LineUse& use, unsigned /*burst*/, unsigned line) {
    use.depth = static_cast<std::uint8_t>(line / 2);
    if (line % 2 != 0) {
      use.ip = loop + 16;
      use.flags |= LineUse::kFeedsItself;
    }
  });
  EXPECT_THAT(text(named("")), HasSubstr("Packing the nodes that are walked"));
}

TEST_F(AccessOrder, ATableThatGrowsIsJudgedAtItsFullSize) {
  // While it was small, it was at the same place and had no misses to overlap.
  builder.allocation({.pid = kPid, .start = kData, .size = 1 << 20, .until = 50 * kTickNs},
                     {0x1234});
  builder.allocation({.pid = kPid, .start = kData, .size = 1 << 30, .from = 50 * kTickNs},
                     {0x1234});
  bursts(200, [&](LineUse& use, unsigned burst, unsigned line) {
    if (burst < 2) {
      use.address = kData + (burst * 24 + line) * 4096;
      use.cycles = 5;
    }
  });
  EXPECT_THAT(kinds(), ElementsAre("prefetch"));
}

TEST_F(AccessOrder, AnIndirectionCostsOnlyWhatItsPointerWaits) {
  const auto through_pointer = [&](LineUse& use, unsigned /*burst*/, unsigned line) {
    use.depth = static_cast<std::uint8_t>(line % 2);
    use.ip = line % 2 != 0 ? loop : loop + 0x2000;
  };
  bursts(200, through_pointer);
  EXPECT_THAT(kinds(), IsEmpty());
  // The pointer is loaded by the caller.
  miss(function("caller"), 300, kData + (1 << 30));
  builder.mmap(1,
               {.pid = kPid, .start = kData + (1 << 30), .length = 1 << 29, .path = "/data/index"});
  const auto found = nlohmann::json::parse(run("advise", named("--format json")).out)["findings"];
  EXPECT_THAT(members_of(found, "kind"), testing::Contains("chase"));
}

TEST_F(AccessOrder, AChaseIsToBePackedAndNotPrefetched) {
  chases(LineUse::kFeedsItself);
  EXPECT_EQ(columns(), "chase|8");
  ASSERT_THAT(kinds(), ElementsAre("chase"));
  EXPECT_THAT(findings()[0]["edit"], HasSubstr("A prefetch will not help."));
}

// A miss takes 100 ns, so the wait is that of six million.
TEST_F(AccessOrder, AListIsPackedOnlyIfItIsWalkedAgain) {
  builder.settings.level_times = {.ticks_per_microsecond = 10 * kRamCycles};
  builder.allocation({.pid = kPid, .start = kData, .size = 1 << 30}, {0x1234});
  chases(LineUse::kFeedsItself);
  const auto kinds_with = [&](std::uint64_t nodes) {
    builder.heap.counts = {{0,
                            {.allocations = nodes,
                             .live_objects = nodes,
                             .live_bytes = 32 * nodes,
                             .until = UINT64_MAX}}};
    return kinds();
  };
  EXPECT_THAT(kinds_with(2'500'000), ElementsAre("chase"));
  EXPECT_THAT(kinds_with(5'000'000), IsEmpty());
  EXPECT_THAT(run("advise", named("")).out, HasSubstr("is walked too seldom"));
}

TEST_F(AccessOrder, AChaseOfHashesHasNothingToPack) {
  chases(LineUse::kFeedsItself | LineUse::kHashed);
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AccessOrder, NorHasATableThatTheInputSteers) {
  builder.allocation({.pid = kPid, .start = kData, .size = 1 << 30}, {0x1234});
  chases(LineUse::kFeedsItself | LineUse::kSteered);
  EXPECT_THAT(kinds(), IsEmpty());
  EXPECT_THAT(run("advise", named("")).out, HasSubstr("needs the last one and something else"));
}

TEST_F(AccessOrder, ATableOfLinksIsToBeRenumbered) {
  builder.allocation({.pid = kPid, .start = kData, .size = 1 << 30}, {0x1234});
  chases(LineUse::kFeedsItself);
  ASSERT_THAT(kinds(), ElementsAre("chase"));
  EXPECT_THAT(findings()[0]["edit"], HasSubstr("Renumber the entries"));
}

TEST_F(AccessOrder, WithNoLinesItSaysWhatToRecord) {
  EXPECT_THAT(kinds(), IsEmpty());
  EXPECT_THAT(run("advise", named("")).out, HasSubstr("does not show the order of accesses"));
}

}  // namespace
}  // namespace memprof::test
