#include <filesystem>
#include <map>
#include <random>

#include "memprof/access/profile.h"
#include "window_fixture.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::SizeIs;

class Window : public WindowFixture {
 protected:
  void exec(std::uint32_t pid, const std::string& name) {
    records.comm(now, {.pid = pid, .tid = pid, .name = name, .exec = true});
  }
  void map(std::uint32_t pid, std::uint64_t start, std::uint64_t length, const std::string& path) {
    records.mmap(now, {.pid = pid,
                       .tid = pid,
                       .start = start,
                       .length = length,
                       .inode = 1,
                       .prot = abi::kProtExecute,
                       .path = path});
  }
  void fork(std::uint32_t pid, std::uint32_t tid, std::uint32_t parent) {
    records.fork({.pid = pid, .parent_pid = parent, .tid = tid, .parent_tid = parent, .time = now});
  }
  void exit(std::uint32_t pid, std::uint32_t tid) {
    records.exit({.pid = pid, .tid = tid, .time = now});
  }
};

// "thread's name:path"
std::string place_in(const timeline::Timeline& timeline, const abi::Sample& sample) {
  const std::uint32_t name = timeline.thread(sample.tid, sample.time).name;
  const std::uint32_t mapping = timeline.find(sample.pid, sample.ip, sample.time).index;
  return (name == timeline::kNone ? "" : timeline.thread_name(name)) + ':' +
         (mapping == timeline::kNone ? ""
                                     : timeline.files()[timeline.mappings()[mapping].file].path);
}

std::string place_in(const std::string& path, const abi::Sample& sample) {
  access::Profile profile(path);
  profile.gather_history(1);
  return place_in(profile.timeline(), sample);
}

TEST_F(Window, HoldsTheLastRoundsAndEmptiesWhileTheProgramSleeps) {
  EXPECT_THAT(RecordedFile(write()).samples, IsEmpty());
  run(3, 7);
  EXPECT_THAT(RecordedFile(write()).samples, SizeIs(3));
  EXPECT_EQ(extent.length.count(), 3 * kRoundNs);

  run(30, 7);
  const RecordedFile full(write());
  ASSERT_THAT(full.samples, SizeIs(kRoundsInWindow));
  EXPECT_EQ(full.samples.back().time, now - kRoundNs);
  EXPECT_THAT(full.warnings, IsEmpty());
  EXPECT_EQ(extent.length.count(), kRoundsInWindow * kRoundNs);
  EXPECT_EQ(extent.end.count(), 33 * kRoundNs);

  for (std::uint64_t round = 0; round < kRoundsInWindow; ++round) {
    end_round();
  }
  EXPECT_THAT(RecordedFile(write()).samples, IsEmpty());
}

TEST_F(Window, ARoundThatWasHeldUpDoesNotLengthenIt) {
  for (int tick = 0; tick < 30; ++tick, now += kRoundNs) {
    records.sample({.pid = 7, .tid = 7, .time = now});
  }
  EXPECT_TRUE(sink.is_held_up());
  end_round();
  EXPECT_FALSE(sink.is_held_up());
  run(2, 7);
  EXPECT_THAT(RecordedFile(write()).samples, SizeIs(2));
}

TEST_F(Window, CountsAndLossesAreItsOwn) {
  for (std::uint64_t round = 1; round <= 25; ++round) {
    records.lost(now, round);
    perfdata::encode_burst_counts(records.records,
                                  {.by_ending = {{"fault", 5 * round}}, .cold = round});
    end_round(
        {.counts = perfdata::CaptureCounts{.filtered = 2 * round,
                                           .no_address = {{"early", 1}, {"steady", 3 * round}},
                                           .command = {.status = 1, .system_ns = 99}},
         .heap = perfdata::HeapNotes{.summary = {.tracked = true, .agent_samples = 4 * round}}});
  }
  const RecordedFile file(write());
  EXPECT_EQ(file.lost, (16 + 25) * 10 / 2);
  EXPECT_EQ(file.notes.counts.filtered, 20);
  EXPECT_THAT(file.notes.counts.no_address, ElementsAre(testing::Pair("steady", 30)));
  EXPECT_EQ(file.notes.counts.command, perfdata::CommandRun{});
  EXPECT_EQ(file.notes.probe.bursts,
            (perfdata::BurstCounts{.by_ending = {{"fault", 50}}, .cold = 10}));
  EXPECT_EQ(file.notes.heap.summary.agent_samples, 40);
}

TEST_F(Window, ADaemonKeepsWhatItInheritedFromAParentLongGone) {
  exec(7, "server");
  map(7, 0x1000, 0x1000, "/server");
  const std::uint64_t before_fork = now;
  end_round();
  fork(8, 8, 7);
  end_round();
  map(7, 0x1000, 0x1000, "/only-the-parent");
  exit(7, 7);
  run(50, 8);

  EXPECT_EQ(place_in(write(), {.ip = 0x1800, .pid = 8, .tid = 8, .time = now}), "server:/server");
  // As the stack of an inherited heap object needs.
  EXPECT_EQ(place_in(write(), {.ip = 0x1800, .pid = 7, .tid = 7, .time = before_fork}),
            "server:/server");
  EXPECT_THAT(RecordedFile(write()).mappings, SizeIs(1));
}

TEST_F(Window, AThreadsAreasLastAsLongAsItDoes) {
  exec(7, "server");
  const std::uint64_t began = now;
  end_round({.thread_areas = {{.pid = 7, .tid = 8, .time = began, .start = 0x8000, .size = 8},
                              {.pid = 7, .tid = 9, .time = began, .start = 0x9000, .size = 8}}});
  for (const std::uint32_t tid : {8U, 9U}) {
    records.fork({.pid = 7, .parent_pid = 7, .tid = tid, .parent_tid = 7, .time = began});
  }
  run(40, 7);
  exit(7, 9);
  run(40, 7);
  EXPECT_THAT(RecordedFile(write()).notes.thread_areas,
              ElementsAre(Field(&perfdata::ThreadArea::tid, 8)));
}

TEST_F(Window, DoesNotGrowAsProcessesThreadsMappingsAndPagesComeAndGo) {
  exec(7, "make");
  std::uint32_t next = 100;
  const auto size_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round, next += 2) {
      map(7, 0x1000, 0x1000, "/again");
      fork(7, next, 7);
      exit(7, next);
      fork(next + 1, next + 1, 7);
      exec(next + 1, "cc");
      map(next + 1, 0x1000, 0x1000, "/cc");
      exit(next + 1, next + 1);
      records.sample({.pid = 7, .tid = 7, .time = now});
      end_round({.pages = {{.pid = 7, .time = now, .address = next * 4096ULL, .page_size = 4096}}});
    }
    // With a trace, a window has every process that is still known.
    abi::encode_time_conversion(records.records, {});
    run(1, 7);
    return std::filesystem::file_size(write());
  };
  const auto early = size_after(99);
  EXPECT_LT(size_after(999), early + early / 20);
}

TEST_F(Window, ATraceWaitsForItsHeapObjectsAndThenLacksNone) {
  const auto matched_until = [](std::uint64_t time) {
    return perfdata::HeapNotes{.summary = {.tracked = true, .matched_until = time}};
  };
  abi::encode_time_conversion(records.records, {});
  const std::uint64_t traced = now;
  end_round({.heap = matched_until(0), .newest_heap_sample = traced});
  write();
  EXPECT_EQ(extent.length.count(), 0);

  end_round({.heap = matched_until(traced), .newest_heap_sample = traced});
  EXPECT_EQ(RecordedFile(write()).notes.heap.summary.matched_until, perfdata::kForever);
  EXPECT_EQ(extent.length.count(), 2 * kRoundNs);
}

// Whatever has been forgotten, each sample is named as the whole recording would name it.
TEST_F(Window, NamesSamplesAsTheWholeRecordingDoes) {
  std::mt19937 random(1);  // NOLINT(cert-*, bugprone-random-generator-seed): runs must repeat
  const auto below = [&](std::uint32_t limit) {
    return static_cast<std::uint32_t>(random() % limit);
  };
  RecordingBuilder whole = records;
  std::map<std::uint32_t, bool> is_alive{{1, true}};
  exec(1, "init");
  std::size_t compared = 0;
  for (int round = 0; round < 600; ++round) {
    for (int step = 0; step < 4; ++step, ++now) {
      const std::uint32_t pid = 1 + below(8);
      const std::uint32_t parent = 1 + below(8);
      const std::uint32_t action = below(40);
      const std::string name = std::to_string(now % 1'000'000);
      if (!is_alive[pid]) {
        if (is_alive[parent]) {
          fork(pid, pid, parent);
          is_alive[pid] = true;
        }
      } else if (action == 0 && pid != 1) {
        exit(pid, pid);
        is_alive[pid] = false;
      } else if (action == 1) {
        exec(pid, name);
      } else if (action == 2) {
        records.comm(now, {.pid = pid, .tid = pid, .name = name});
      } else if (action < 15) {
        map(pid, below(16) * 0x1000ULL, (1 + below(4)) * 0x1000ULL, '/' + name);
      } else {
        records.sample({.ip = below(20) * 0x1000ULL, .pid = pid, .tid = pid, .time = now});
      }
    }
    whole.records.append(records.records.bytes());
    end_round();
    if (round % 20 != 19) {
      continue;
    }
    const std::string path = write();
    access::Profile of_window(path);
    access::Profile of_whole(whole.write(folder / "whole.data"));
    of_window.gather_history(1);
    of_whole.gather_history(1);
    for (const abi::Sample& sample : RecordedFile(path).samples) {
      ASSERT_EQ(place_in(of_window.timeline(), sample), place_in(of_whole.timeline(), sample));
      ++compared;
    }
  }
  EXPECT_GT(compared, 300);
}

}  // namespace
}  // namespace memprof::test
