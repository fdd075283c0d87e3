#include "memprof/heap/matcher.h"

#include <malloc.h>

#include <bit>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include "heap/live_heaps.h"
#include "matcher_session.h"
#include "memprof/heap/object_index.h"

namespace memprof::test {
namespace {

// Three processes allocate, release, fork and exec at random, with every address reused.
class RandomPrograms {
 public:
  struct Block {
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    std::uint64_t site = 0;
  };
  using Answer = std::pair<heap::SampledAddress, Block>;

  RandomPrograms(Session& session, unsigned seed) : session_(session), random_(seed) {}

  void step(std::uint64_t time) {
    const auto pid = static_cast<std::uint32_t>(1 + random_() % 3);
    const std::size_t ring = random_() % 3;
    const std::uint64_t choice = random_() % 1000;
    const std::uint64_t alignment = choice < 300 ? 1 : heap::kObjectAlignment;
    const std::uint64_t address = random_() % 200'000 / alignment * alignment;
    std::map<std::uint64_t, Block>& blocks = spaces_[pid];
    const auto above = blocks.upper_bound(address);
    const Block below = above == blocks.begin() ? Block{} : std::prev(above)->second;
    const bool taken = address < below.start + below.size;
    if (choice < 300) {
      answers.push_back({{pid, address, time}, taken ? below : Block{}});
    } else if (choice < 302) {
      const std::uint32_t parent = pid % 3 + 1;
      session_.log(time, HeapKind::kForkBegin, {time}, parent, ring);
      session_.log(time + 1, HeapKind::kForked, {time, parent}, pid, random_() % 3);
      blocks = spaces_[parent];
    } else if (choice == 302) {
      session_.log(time, HeapKind::kStart, {}, pid, ring);
      blocks.clear();
    } else if (taken) {
      session_.log(time, HeapKind::kRelease, {below.start}, pid, ring);
      blocks.erase(below.start);
    } else {
      const std::uint64_t room = above == blocks.end() ? 9999 : above->first - address;
      const std::uint64_t size = 1 + random_() % std::min(room, 1UL << random_() % 17);
      const Block block = blocks[address] = {address, size, random_() % 50};
      session_.log(time, HeapKind::kStack, {block.site, block.site}, pid, ring);
      session_.log(time, HeapKind::kAllocate, {address, size}, pid, ring);
      if (choice > 900) {
        session_.log(time + 1, HeapKind::kRelease, {address}, pid, ring);
        blocks.erase(address);
      }
    }
  }

  std::vector<Answer> answers;

 private:
  Session& session_;
  std::mt19937_64 random_;
  std::map<std::uint32_t, std::map<std::uint64_t, Block>> spaces_;
};

// Gives the share of live objects that were named. No name may be wrong.
double check_random_history(const heap::MatcherOptions& options, unsigned seed) {
  Session session(options);
  RandomPrograms programs(session, seed);
  std::size_t delivered = 0;
  for (std::uint64_t step = 1; step <= 9000; ++step) {
    programs.step(10 * step);
    // Samples come in batches, newest first, long after the log.
    for (std::size_t index = programs.answers.size(); step % 900 == 0 && index > delivered;) {
      session.matcher.add_sample(programs.answers[--index].first);
    }
    delivered = step % 900 == 0 ? programs.answers.size() : delivered;
    if (step % 70 == 0) {
      session.pass(10 * step + 5);
    }
  }
  session.finish();
  const heap::ObjectIndex index(session.notes);
  double live = 0;
  double named = 0;
  for (const auto& [sample, block] : programs.answers) {
    live += block.size != 0 ? 1 : 0;
    const std::uint32_t found = index.find(sample.pid, sample.address, sample.time).index;
    if (found != timeline::kNone) {
      ++named;
      const perfdata::HeapObject& object = session.notes.objects[found];
      EXPECT_EQ(std::tuple(object.start, object.size,
                           session.notes.stacks[object.stack].return_addresses),
                std::tuple(block.start, block.size, Log{block.site}));
    }
  }
  EXPECT_LE(static_cast<double>(session.notes.objects.size()), named);
  return named / live;
}

TEST(Matcher, NamesEverySampleInRandomHistories) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    EXPECT_EQ(check_random_history({}, seed), 1);
  }
}

TEST(Matcher, WithNoRoomToWaitForSamplesItNamesFewerAndNoneWrongly) {
  const double share = check_random_history({.most_backlog_bytes = 0}, 1);
  EXPECT_GT(share, 0.02);
  EXPECT_LT(share, 0.9);
}

TEST(Matcher, ASampleWithinTheUncertaintyOfEitherEndHasNoName) {
  Session session({.uncertainty_ns = 10});
  session.log(100, HeapKind::kAllocate, {64, 8});
  session.log(200, HeapKind::kRelease, {64});
  for (const std::uint64_t time : {109U, 110U, 189U, 190U}) {
    session.matcher.add_sample({kPid, 64, time});
  }
  session.finish();
  EXPECT_EQ((Log{session.size_at(64, 109), session.size_at(64, 110), session.size_at(64, 189),
                 session.size_at(64, 190)}),
            (Log{0, 8, 8, 0}));
}

TEST(Matcher, AfterALossOnlyObjectsAllocatedSinceAreNamed) {
  for (const bool by_damage : {false, true}) {
    Session session;
    session.log(10, HeapKind::kAllocate, {64, 8});
    session.pass(100);
    session.log(110, HeapKind::kAllocate, {128, 16});
    by_damage ? session.rings[1].assign(5, ~0ULL) : void(++session.dropped);
    session.pass(200);
    session.log(210, HeapKind::kAllocate, {256, 32});
    for (const std::uint64_t address : {64U, 128U, 256U}) {
      for (const std::uint64_t time : {50U, 150U, 250U}) {
        session.matcher.add_sample({kPid, address, time});
      }
    }
    session.finish();
    EXPECT_EQ((Log{session.size_at(64, 50), session.size_at(64, 150), session.size_at(128, 150),
                   session.size_at(128, 250), session.size_at(256, 250)}),
              (Log{8, 0, 0, 0, 32}));
    EXPECT_EQ(session.notes.summary.dropped_records, 1);
  }
}

TEST(Matcher, AnObjectWhoseReleaseABurstRanThroughHasNoNameInThatBurst) {
  Session session;
  session.log(10, HeapKind::kAllocate, {64, 8});
  session.log(11, HeapKind::kAllocate, {128, 9});
  session.log(90, HeapKind::kForeseen, {39});
  session.log(90, HeapKind::kRelease, {64});
  session.log(91, HeapKind::kRelease, {128});
  session.matcher.add_sample({kPid, 64, 20});
  session.matcher.add_sample({kPid, 64, 40});
  session.matcher.add_sample({kPid, 128, 40});
  session.finish();
  EXPECT_EQ((Log{session.size_at(64, 20), session.size_at(64, 40), session.size_at(128, 40)}),
            (Log{8, 0, 9}));
}

TEST(Matcher, AnUnseenReleaseEndsWhenItsMemoryIsReused) {
  Session session;
  session.log(10, HeapKind::kAllocate, {1000, 5000});
  session.log(30, HeapKind::kAllocate, {3000, 8});
  session.matcher.add_sample({kPid, 1000, 20});
  session.matcher.add_sample({kPid, 1000, 40});
  session.finish();
  EXPECT_EQ((Log{session.size_at(1000, 20), session.size_at(1000, 40)}), (Log{5000, 0}));
}

TEST(Matcher, AReallocThatIsReportedLateSparesTheNextOwnerOfItsBlock) {
  Session session;
  session.log(10, HeapKind::kAllocate, {64, 8});
  session.log(30, HeapKind::kAllocate, {64, 9}, kPid, 1);
  session.log(40, HeapKind::kReleased, {64, 20});
  session.matcher.add_sample({kPid, 64, 50});
  session.finish();
  EXPECT_EQ(session.size_at(64, 50), 9);
}

TEST(Matcher, AChildInheritsNothingThatAnotherThreadReleasedDuringTheFork) {
  Session session;
  session.log(10, HeapKind::kAllocate, {64, 8});
  session.log(11, HeapKind::kAllocate, {128, 9});
  session.log(20, HeapKind::kForkBegin, {1});
  session.log(21, HeapKind::kRelease, {64}, kPid, 1);
  session.log(22, HeapKind::kForkEnd, {1});
  session.log(23, HeapKind::kRelease, {128});
  session.log(30, HeapKind::kForked, {1, kPid}, 8, 2);
  session.matcher.add_sample({8, 64, 40});
  session.matcher.add_sample({8, 128, 40});
  session.finish();
  EXPECT_EQ((Log{session.size_at(64, 40, 8), session.size_at(128, 40, 8)}), (Log{0, 9}));
}

TEST(Matcher, AnExecWithoutTheAgentOrAStoppedAgentEndsEveryObject) {
  for (const bool stops : {false, true}) {
    Session session;
    session.log(10, HeapKind::kAllocate, {64, 8});
    stops ? session.log(30, HeapKind::kStop, {}) : session.matcher.end_program(kPid, 30);
    session.matcher.add_sample({kPid, 64, 20});
    session.matcher.add_sample({kPid, 64, 40});
    session.finish();
    EXPECT_EQ((Log{session.size_at(64, 20), session.size_at(64, 40)}), (Log{8, 0}));
  }
}

TEST(Matcher, AKilledRecordersFileNamesNothingPastWhatWasMatched) {
  Session session;
  session.log(10, HeapKind::kAllocate, {64, 8});
  session.log(30, HeapKind::kRelease, {64});
  session.matcher.add_sample({kPid, 64, 20});
  session.pass(100);
  EXPECT_EQ((Log{session.size_at(64, 20), session.size_at(64, 40)}), (Log{8, 0}));
}

TEST(Matcher, AStackKnowsTheSizesOfAllocationsThatWereNeverSampled) {
  Session session;
  session.log(9, HeapKind::kStack, {1, 0x400});
  session.log(10, HeapKind::kAllocate, {64, 8});
  session.matcher.add_sample({kPid, 64, 20});
  session.pass(25);
  session.log(30, HeapKind::kAllocate, {128, 500});
  session.log(31, HeapKind::kRelease, {128});
  session.matcher.add_sample({kPid, 64, 40});
  session.finish();
  ASSERT_EQ(session.notes.stacks.size(), 1);
  EXPECT_EQ((Log{session.notes.stacks[0].smallest_size, session.notes.stacks[0].largest_size}),
            (Log{8, 500}));
}

TEST(Matcher, AStackThatWasWrittenLearnsThatItsSiteHasSkipped) {
  Session session;
  session.log(9, HeapKind::kStack, {1, 0x400});
  session.log(10, HeapKind::kAllocate, {64, 8});
  session.matcher.add_sample({kPid, 64, 20});
  session.pass(25);
  EXPECT_FALSE(session.notes.stacks.at(0).is_partial);
  session.log(29, HeapKind::kUnlogged, {500, 0});
  put(session.rings[0], {HeapKind::kAllocate, 1 | channel::kSiteHasSkipped, 0, kPid, 30}, {128, 8});
  session.matcher.add_sample({kPid, 64, 40});
  session.finish();
  EXPECT_TRUE(session.notes.stacks.at(0).is_partial);
  EXPECT_EQ((Log{session.notes.summary.allocations, session.notes.summary.skipped_allocations}),
            (Log{502, 500}));
}

void define_kind(Session& session) {
  session.log(8, HeapKind::kStack, {1, 0x400});
  session.log(9, HeapKind::kKind, {2, 40, 0});
}

void sight(Session& session, std::uint64_t time, bool is_first, std::uint16_t kind = 2,
           std::uint32_t pid = kPid) {
  put(session.rings[0],
      {HeapKind::kSighted, is_first ? std::uint8_t{1} : std::uint8_t{0}, kind, pid, time}, {64});
  session.matcher.add_sample({pid, 100, time});
}

TEST(Matcher, ADeferredBlockHasItsNameFromItsFirstSightingToItsLast) {
  Session session;
  define_kind(session);
  sight(session, 100, true);
  session.pass(150);
  sight(session, 200, false);
  session.matcher.add_sample({kPid, 100, 300});
  sight(session, 400, true);
  sight(session, 500, true, 3);
  session.finish();
  EXPECT_EQ(session.notes.objects.size(), 2);
  Log sizes;
  for (const std::uint64_t time : Log{99, 100, 150, 200, 201, 300, 400, 500}) {
    sizes.push_back(session.size_at(100, time));
  }
  EXPECT_EQ(sizes, (Log{0, 40, 40, 40, 0, 0, 40, 0}));
  EXPECT_EQ(session.size_at(104, 100), 0);
}

TEST(Matcher, AForkKeepsTheKindsAndAnExecDoesNot) {
  Session session;
  define_kind(session);
  session.log(20, HeapKind::kForkBegin, {1});
  session.log(30, HeapKind::kForked, {1, kPid}, kPid + 1);
  session.log(40, HeapKind::kStart, {});
  sight(session, 100, false, 2, kPid + 1);
  sight(session, 200, true);
  session.finish();
  EXPECT_EQ((Log{session.size_at(64, 100, kPid + 1), session.size_at(64, 200)}), (Log{40, 0}));
}

TEST(Matcher, ALoggedBlockIsBelievedBeforeASighting) {
  Session session;
  define_kind(session);
  session.log(20, HeapKind::kAllocate, {32, 5000});
  sight(session, 100, true);
  session.finish();
  EXPECT_EQ(session.size_at(100, 100), 5000);
}

TEST(Matcher, ALossPartsTwoSightings) {
  Session session;
  define_kind(session);
  sight(session, 100, true);
  session.pass(150);
  session.dropped = 1;
  session.pass(250);
  sight(session, 300, false);
  session.finish();
  EXPECT_EQ((Log{session.size_at(64, 100), session.size_at(64, 200), session.size_at(64, 300)}),
            (Log{40, 0, 40}));
}

// Neighbours share their times of birth, which must never make one seem older than it is.
TEST(Matcher, ALateSampleIsNotGivenToANeighbourThatWasBornAfterIt) {
  Session session({.most_backlog_bytes = 0});
  for (std::uint64_t index = 1; index <= 100; ++index) {
    session.log(10 * index, HeapKind::kAllocate, {32 * index, 16});
  }
  session.pass(2000);
  session.matcher.add_sample({kPid, 32 * 90UL, 500});
  session.matcher.add_sample({kPid, 32 * 50UL, 1500});
  session.finish();
  EXPECT_EQ((Log{session.size_at(32 * 90UL, 500), session.size_at(32 * 50UL, 1500)}), (Log{0, 16}));
}

TEST(LiveObjects, ASmallOneTakesAboutFourBytes) {
  constexpr std::uint64_t kObjects = 1'000'000;
  const std::size_t before = ::mallinfo2().uordblks;
  heap::LiveObjects objects;
  for (std::uint64_t index = 0; index < kObjects; ++index) {
    objects.insert({.start = 32 * index,
                    .size = 1 + index % 24,
                    .born_from = index,
                    .born_by = index,
                    .stack = static_cast<std::uint32_t>(index % 3)});
  }
  EXPECT_EQ(objects.size(), kObjects);
  EXPECT_LT(::mallinfo2().uordblks - before, 5 * kObjects);
}

TEST(Matcher, ReturnsToTheRingsOftenWhileItWorksThroughABacklog) {
  Session session;
  for (std::uint64_t time = 1; time <= 10'000; ++time) {
    session.log(time, HeapKind::kAllocate, {16 * time, 8});
  }
  session.matcher.add_sample({kPid, 160'000, 10'001});
  int passes = 0;
  for (; session.size_at(160'000, 10'001) == 0 && passes < 100; ++passes) {
    session.pass(20'000);
  }
  EXPECT_EQ(passes, 5);
}

TEST(Matcher, SurvivesAnyRecords) {
  std::mt19937_64 random(5);
  Session session({.most_backlog_bytes = 4096});
  const auto wild = [&] { return random() % 4 == 0 ? random() >> random() % 64 : random() % 64; };
  for (std::uint64_t step = 1; step < 20'000; ++step) {
    const channel::HeapHead head{static_cast<HeapKind>(1 + random() % 17),
                                 static_cast<std::uint8_t>(random() % 33),
                                 static_cast<std::uint16_t>(random()),
                                 static_cast<std::uint32_t>(random() % 3), step + wild()};
    Log words(channel::heap_record_words(head) - channel::kHeapHeadWords);
    std::ranges::generate(words, wild);
    put(session.rings[random() % 3], head, words);
    session.matcher.add_sample({head.pid, wild(), step % 1000 == 0 ? wild() : step});
    if (step % 50 == 0) {
      session.pass(step);
    }
  }
  session.finish();
  EXPECT_FALSE(session.notes.objects.empty());
  for (const perfdata::HeapObject& object : session.notes.objects) {
    ASSERT_TRUE(object.stack < session.notes.stacks.size() &&
                object.start + object.size > object.start);
  }
}

TEST(LiveHeaps, KeepsOnlyTheStacksOfLiveObjects) {
  heap::LiveHeaps heaps(0);
  for (std::uint64_t step = 1; step <= 60'000; ++step) {
    heaps.apply(0, {{HeapKind::kStack, 1, 0, kPid, step}, Log{step, step}});
    heaps.apply(0, {{HeapKind::kAllocate, 1, 0, kPid, step}, Log{step == 5 ? 8U : 64U, 8}});
  }
  EXPECT_LT(heaps.stack_count(), 20'000);
  heaps.match({kPid, 8, 70'000});
  EXPECT_EQ(heaps.take_notes().stacks.at(0).return_addresses, Log{5});
}

}  // namespace
}  // namespace memprof::test
