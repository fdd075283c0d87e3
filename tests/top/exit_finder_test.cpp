#include "enrichers/exit_finder.h"

#include <unistd.h>

#include <gmock/gmock.h>

#include "support/recording_builder.h"

namespace memprof::test {
namespace {

TEST(ExitFinder, EndsTheThreadsOfAProcessThatIsMissingAtTwoLooks) {
  constexpr std::uint64_t kSecond = 1'000'000'000;
  constexpr std::uint32_t kAboveAnyPid = 1 << 23;
  const auto own = static_cast<std::uint32_t>(::getpid());
  RecordingBuilder builder;
  builder.fork({.pid = own, .tid = own});
  builder.fork({.pid = kAboveAnyPid, .tid = kAboveAnyPid});
  builder.fork({.pid = kAboveAnyPid, .tid = kAboveAnyPid + 1});
  capture::LiveTasks tasks;
  abi::for_each_record(builder.records.bytes(), [&](abi::RecordView record) {
    tasks.apply({record, abi::SampleLayout(builder.events.front().attr)});
  });

  capture::ExitFinder finder(tasks);
  EXPECT_THAT(finder.look(kSecond), testing::IsEmpty());
  EXPECT_THAT(finder.look(kSecond + 1), testing::IsEmpty());
  EXPECT_THAT(
      finder.look(2 * kSecond),
      testing::UnorderedElementsAre(testing::Field(&abi::TaskRecord::tid, kAboveAnyPid),
                                    testing::Field(&abi::TaskRecord::tid, kAboveAnyPid + 1)));
}

}  // namespace
}  // namespace memprof::test
