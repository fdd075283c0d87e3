#include "kernel/cpu_ring.h"

#include <gmock/gmock.h>

#include "capture/planned_machine.h"

namespace memprof::capture {
namespace {

class SpeRings : public testing::Test, protected test::PlannedMachine {
 protected:
  SpeRings() : PlannedMachine("neoverse-n1", test::User::kOrdinary) {}

  MappedRings map(const RingRequest& request) {
    return map_rings(kernel, machine, events, request);
  }

  // Runs `count` loads on CPU 0, and gives the bytes of trace that they left.
  std::size_t trace_of(std::size_t count, CpuRing& ring) {
    kernel.queue_burst(std::vector<test::FakeAccess>(count));
    kernel.poll({}, 0);
    std::size_t size = 0;
    ring.drain([](abi::RecordView) {},
               [&](std::uint64_t, RingBytes bytes) { size = bytes.size(); });
    return size;
  }

  OpenEvents events{kernel, machine, plan({.ldlat_cycles = 0}),
                    Targets::launched(tree.paths(), 10)};
};

TEST_F(SpeRings, ThereIsOneForEachCpuAndTheTraceOwnsIt) {
  MappedRings mapped = map({.data = 64 << 10, .aux = 128 << 10});
  EXPECT_THAT(mapped.notes, testing::IsEmpty());
  EXPECT_EQ(kernel.ring_sizes(),
            std::vector<std::size_t>(machine.pmus.online_cpus().size(), 64 << 10));
  EXPECT_TRUE(mapped.rings[0].time_conversion());

  // The tracking event's records arrive there too.
  kernel.poll({}, 0);
  std::vector<abi::RecordType> types;
  mapped.rings[0].drain([&](abi::RecordView record) { types.push_back(record.type()); }, {});
  EXPECT_THAT(types, testing::Contains(abi::RecordType::kMmap2));
}

TEST_F(SpeRings, ShrinkToTheLockedMemoryBudgetAloudOnlyIfASizeWasAskedFor) {
  kernel.machine().memlock_bytes = 0;
  EXPECT_THAT(map({}).notes, testing::IsEmpty());
  EXPECT_EQ(kernel.locked_bytes(), 0);
  const MappedRings mapped = map({.aux = 16 << 20});
  EXPECT_EQ(mapped.sizes, (RingSizes{128 << 10, 256 << 10}));
  EXPECT_THAT(mapped.notes, testing::ElementsAre(testing::HasSubstr("256 KiB, not 16 MiB")));
}

TEST_F(SpeRings, NoBudgetAtAllIsAnError) {
  kernel.machine().memlock_bytes = kernel.machine().perf_mlock_kib = 0;
  EXPECT_THROW(map({}), Error);
}

TEST_F(SpeRings, AreWaitedOnThroughEachDescriptorInTurn) {
  MappedRings mapped = map({});
  std::vector<int> waited;
  for (CpuRing& ring = mapped.rings[0]; ring.wake_fd() >= 0; ring.note_hang_up()) {
    waited.push_back(ring.wake_fd());
  }
  const auto descriptors = events.descriptors();
  const std::size_t cpus = mapped.rings.size();
  EXPECT_THAT(waited, testing::ElementsAre(descriptors[0].fd, descriptors[cpus].fd,
                                           descriptors[2 * cpus].fd));
}

TEST_F(SpeRings, ATraceThatFilledItsRingStaysStoppedUntilItIsRestarted) {
  MappedRings mapped = map({.aux = 1});
  CpuRing& ring = mapped.rings[0];
  EXPECT_GT(trace_of(mapped.sizes.aux / 8, ring), mapped.sizes.aux / 2);
  EXPECT_EQ(trace_of(1, ring), 0);
  ring.restart_stopped_trace();
  EXPECT_GT(trace_of(1, ring), 0);
}

}  // namespace
}  // namespace memprof::capture
