#include <filesystem>
#include <utility>

#include "heap/matcher_session.h"
#include "window_fixture.h"

namespace memprof::test {
namespace {

// The real matcher feeds the window, since each counts on what the other forgets.
class WindowHeap : public WindowFixture {
 protected:
  static constexpr std::uint16_t kDeferredKind = 2;
  static constexpr std::uint64_t kDeferredSize = 40;

  WindowHeap() {
    log(HeapKind::kStack, {1, 0x400});
    put(ring_, {HeapKind::kKind, 1, 0, kPid, now}, {kDeferredKind, kDeferredSize, 0});
  }

  void log(HeapKind kind, const Log& words) { put(ring_, {kind, 1, 0, kPid, now++}, words); }
  void hit(std::uint64_t address) {
    records.sample({.pid = kPid, .tid = kPid, .time = ++now, .addr = address});
    matcher_.add_sample({kPid, address, now});
  }
  void hit_deferred(std::uint64_t address) {
    put(ring_, {HeapKind::kSighted, 0, kDeferredKind, kPid, now + 1}, {address});
    hit(address);
  }
  // The notes come a round after their samples.
  void match_and_end_round() {
    end_round({.heap = matcher_.take_notes()});
    matcher_.add_records(0, std::exchange(ring_, {}), {now, now});
    matcher_.end_pass({now, now, 0});
  }

  // Of the object of each sample in the window, or zero.
  std::vector<std::uint64_t> sizes() {
    const RecordedFile file(write());
    const heap::ObjectIndex index(file.notes.heap);
    EXPECT_EQ(file.notes.heap.summary.matched_until, perfdata::kForever);
    std::vector<std::uint64_t> found;
    for (const abi::Sample& sample : file.samples) {
      const std::uint32_t object = index.find(sample.pid, sample.addr, sample.time).index;
      found.push_back(object == timeline::kNone ? 0 : index.objects()[object].size);
      if (object != timeline::kNone) {
        EXPECT_THAT(index.stacks()[index.objects()[object].stack].return_addresses,
                    testing::ElementsAre(0x400));
      }
    }
    return found;
  }

 private:
  Log ring_;
  heap::Matcher matcher_{{.forget_after_ns = sink.live_span_ns().value()}};
};

TEST_F(WindowHeap, AnObjectHasItsNameAfterAPauseOfAnyLength) {
  log(HeapKind::kAllocate, {0x1000, 100});
  for (const bool others_are_hit : {true, false}) {
    for (std::uint64_t pause = 1; pause < 6 * kRoundsInWindow; pause += 3) {
      hit(0x1008);
      hit_deferred(0x2000);
      match_and_end_round();
      match_and_end_round();
      const std::vector<std::uint64_t> found = sizes();
      ASSERT_GE(found.size(), 2);
      ASSERT_THAT(std::vector(found.end() - 2, found.end()),
                  testing::ElementsAre(100, kDeferredSize))
          << pause;
      for (std::uint64_t round = 0; round < pause; ++round) {
        if (others_are_hit) {
          hit(0x9000);
        }
        match_and_end_round();
      }
    }
  }
}

TEST_F(WindowHeap, AnObjectThatWasForgottenAndReleasedNamesNothing) {
  log(HeapKind::kAllocate, {0x1000, 100});
  hit(0x1008);
  for (std::uint64_t round = 0; round < 25; ++round) {
    match_and_end_round();
    hit(0x9000);
  }
  log(HeapKind::kRelease, {0x1000});
  hit(0x1008);
  match_and_end_round();
  match_and_end_round();
  EXPECT_THAT(sizes(), testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(0)));
}

TEST_F(WindowHeap, ARoundIsShownOnlyOnceItsObjectsAreKnown) {
  log(HeapKind::kAllocate, {0x1000, 100});
  hit(0x1008);
  match_and_end_round();
  EXPECT_THAT(sizes(), testing::IsEmpty());
  match_and_end_round();
  EXPECT_THAT(sizes(), testing::ElementsAre(100));
}

TEST_F(WindowHeap, DoesNotGrowAsSamplesHitEverMoreLiveObjects) {
  std::uint64_t address = 0x10000;
  const auto size_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round, address += 0x100) {
      log(HeapKind::kAllocate, {address, 100});
      hit(address);
      hit_deferred(address + 0x80);
      match_and_end_round();
    }
    EXPECT_THAT(sizes(), testing::Each(testing::Ne(0)));
    return std::filesystem::file_size(write());
  };
  const auto early = size_after(100);
  EXPECT_LT(size_after(1000), early + early / 5);
}

}  // namespace
}  // namespace memprof::test
