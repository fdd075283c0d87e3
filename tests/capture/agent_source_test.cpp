#include "agents/agent_source.h"

#include <ctime>
#include <optional>
#include <random>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "fake_kernel/fake_kernel.h"
#include "machines/machines.h"
#include "memprof/abi/task_records.h"
#include "memprof/backend/choice.h"
#include "memprof/channel/records.h"
#include "memprof/perfdata/notes.h"
#include "memprof/runahead/levels.h"

namespace memprof::capture {
namespace {

using abi::RecordType;
using perfdata::LossCause;
using runahead::TimedLevel;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::uint64_t kRamLoad = data_source_word(abi::kOpLoad, TimedLevel::kRam, false);
constexpr std::uint64_t kNearLoad = data_source_word(abi::kOpLoad, TimedLevel::kL1OrL2, false);
constexpr std::uint64_t kPlainStore = data_source_word(abi::kOpStore, TimedLevel::kNone, false);
constexpr std::array<std::uint64_t, 2> kTwoCallers{0x500, 0x600};

// The test plays the agent.
class FromAgents : public testing::Test {
 protected:
  void open(const backend::Request& request = {}, const RingRequest& rings = {}) {
    machine.agent = {.path = "/lib/agent.so", .installed = true};
    plan = backend::choose_backend(machine, request).plan;
    source.emplace(machine, plan, ProbeCalibration{}, rings);
    source->describe(description, setup_notes);
    channel = description.segment->channel();
  }

  RecordingTotals totals() const {
    RecordingTotals all;
    source->add_totals(all);
    return all;
  }

  static channel::Stamp now() {
    timespec time{};
    ::clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return {.pid = 10,
            .tid = 11,
            .time = static_cast<std::uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec),
            .cpu = 3};
  }

  bool send_three_accesses(const channel::Stamp& stamp,
                           channel::BurstEnding ending = channel::BurstEnding::kComplete,
                           bool cold = false) const {
    channel::TickRegisters registers{};
    registers[channel::kTickIpRegister] = 0x400;
    const std::array<channel::AccessSample, 3> accesses{
        {{0x410, 0x9000, 300, kRamLoad, kTwoCallers},
         {0x420, 0x9040, 5, kNearLoad},
         {0x430, 0x9080, 0, kPlainStore}}};
    return send_burst(channel, stamp,
                      {.registers = &registers,
                       .cpu_time_ns = 4'000'000,
                       .callers = kTwoCallers,
                       .accesses = accesses,
                       .ending = ending,
                       .timed = ending == channel::BurstEnding::kComplete,
                       .cold = cold});
  }

  // Gives the records of one type, of all that have been drained so far.
  std::vector<abi::RecordView> drained(RecordType type) {
    source->drain({[&](abi::RecordView record) { records.append(record.bytes()); }});
    std::vector<abi::RecordView> found;
    abi::for_each_record(records.bytes(), [&](abi::RecordView record) {
      if (record.type() == type) {
        found.push_back(record);
      }
    });
    return found;
  }

  std::vector<abi::Sample> samples() {
    std::vector<abi::Sample> decoded;
    for (const abi::RecordView record : drained(RecordType::kSample)) {
      const bool tick = load<std::uint64_t>(record.body().data()) == channel::kTickEventId;
      EXPECT_TRUE(abi::SampleLayout(plan.events.at(tick ? 1 : 0).attr)
                      .decode(record, decoded.emplace_back()));
    }
    return decoded;
  }

  perfdata::ProbeNotes notes() {
    perfdata::Notes read;
    for (const abi::RecordView record : drained(RecordType::kMemprofNote)) {
      EXPECT_TRUE(perfdata::read_note(record, read));
    }
    return read.probe;
  }

  test::MachineTree tree{"guest-without-pmu"};
  test::FakeKernel kernel{tree};
  backend::Machine machine = backend::read_machine(tree.paths());
  backend::EventPlan plan;
  std::optional<AgentSource> source;
  channel::Channel channel;
  SourceDescription description{.events = {{}, {}}};
  std::vector<std::string> setup_notes;
  ByteBuffer records;
};

TEST_F(FromAgents, ABurstsStallsBecomeNotesAndNoSamples) {
  open();
  const channel::Stamp stamp = now();
  const channel::TickRegisters registers{};
  const channel::StallRecord stall{0x410, 0x9000, kRamLoad, 0x420, {0x424, 0x440}, 300, 80,
                                   2,     -8,     7,        1};
  ASSERT_TRUE(send_burst(channel, stamp, {.registers = &registers, .stalls = {&stall, 1}}));
  perfdata::Notes read;
  for (const abi::RecordView record : drained(RecordType::kMemprofNote)) {
    ASSERT_TRUE(perfdata::read_note(record, read));
  }
  EXPECT_THAT(read.stalls,
              testing::ElementsAre(perfdata::StallEvidence{10,
                                                           11,
                                                           stamp.time,
                                                           0x410,
                                                           0x9000,
                                                           kRamLoad,
                                                           0x420,
                                                           {0x424, 0x440},
                                                           300,
                                                           80,
                                                           2,
                                                           -8,
                                                           7,
                                                           perfdata::StallEvidence::kDependent}));
  EXPECT_EQ(samples().size(), 1);
}

TEST_F(FromAgents, ABurstBecomesATickAndItsAccesses) {
  open();
  const channel::Stamp stamp = now();
  ASSERT_TRUE(send_three_accesses(stamp));
  const std::vector<abi::Sample> found = samples();
  ASSERT_EQ(found.size(), 4);
  for (const abi::Sample& sample : found) {
    EXPECT_EQ(std::tuple(sample.pid, sample.tid, sample.time, sample.cpu),
              std::tuple(10, 11, stamp.time, 3));
    EXPECT_THAT(sample.callchain, IsEmpty());
  }
  EXPECT_EQ(std::tuple(found[0].ip, found[0].period, found[0].weight),
            std::tuple(0x400, 4'000'000, 0));
  EXPECT_EQ(found[0].user_regs.size(), sizeof(channel::TickRegisters));
  EXPECT_EQ(std::tuple(found[1].ip, found[1].addr, found[1].weight, found[1].data_src),
            std::tuple(0x410, 0x9000, 300, kRamLoad));
  EXPECT_EQ(std::tuple(found[3].weight, found[3].data_src), std::tuple(0, kPlainStore));
}

TEST_F(FromAgents, CallChainsStartAtTheSample) {
  open({.call_chains = true});
  send_three_accesses(now());
  using Chain = std::array<std::uint64_t, 5>;
  const std::vector<abi::Sample> found = samples();
  ASSERT_EQ(found.at(1).callchain.size(), sizeof(Chain));
  EXPECT_THAT(load<Chain>(found[0].callchain.data()),
              ElementsAre(abi::kContextUser, 0x400, abi::kContextUser, 0x500, 0x600));
  EXPECT_THAT(load<Chain>(found[1].callchain.data()),
              ElementsAre(abi::kContextUser, 0x410, abi::kContextUser, 0x500, 0x600));
  using OwnFrame = std::array<std::uint64_t, 3>;
  ASSERT_EQ(found.at(2).callchain.size(), sizeof(OwnFrame));
  EXPECT_THAT(load<OwnFrame>(found[2].callchain.data()),
              ElementsAre(abi::kContextUser, 0x420, unwind::kCut));
}

TEST_F(FromAgents, LdlatAndTypesKeepOnlyWhatWasAskedFor) {
  open({.types = abi::AccessTypes::kLoads, .ldlat_cycles = 30});
  send_three_accesses(now());
  EXPECT_THAT(samples(), ElementsAre(testing::Field(&abi::Sample::ip, 0x400),
                                     testing::Field(&abi::Sample::ip, 0x410)));
  EXPECT_EQ(totals().losses[LossCause::kBelowLdlat], 1);
  EXPECT_EQ(totals().losses[LossCause::kOtherType], 1);
}

TEST_F(FromAgents, TasksAndMappingsReadAsTheKernelsDo) {
  open();
  for (std::size_t length = 1; length < 18; ++length) {
    const std::string path(length, 'p');
    send_mapping(channel, now(), {0x1000, 0x2000, 0x3000, 8, 1, 99, 5, 2, path});
    const auto mapping = abi::decode_mmap(drained(RecordType::kMmap2).back());
    EXPECT_EQ(
        std::tuple(mapping->start, mapping->length, mapping->file_offset, mapping->major,
                   mapping->minor, mapping->inode, mapping->prot, mapping->flags, mapping->path),
        std::tuple(0x1000, 0x2000, 0x3000, 8, 1, 99, 5, 2, path));
  }
  send_comm(channel, now(), std::string_view("a-name-that-is-far-too-long"), true);
  const auto comm = abi::decode_comm(drained(RecordType::kComm).at(0));
  EXPECT_EQ(std::tuple(comm->tid, comm->name, comm->exec), std::tuple(11, "a-name-that-is-", true));
  send_fork(channel, now(), {.pid = 7, .tid = 8});
  const auto fork = abi::decode_task(drained(RecordType::kFork).at(0));
  EXPECT_EQ(std::tuple(fork->pid, fork->tid, fork->parent_pid, fork->parent_tid),
            std::tuple(10, 11, 7, 8));
  send_exit(channel, now(), {});
  EXPECT_EQ(drained(RecordType::kExit).size(), 1);
  EXPECT_EQ(totals().losses[LossCause::kMalformed], 0);
}

TEST_F(FromAgents, EndingsAndUnsampledProcessesBecomeNotes) {
  using enum channel::UnsampledReason;
  open();
  send_three_accesses(now());
  send_three_accesses(now(), channel::BurstEnding::kSystemCall);
  send_unsampled(channel, now(), 20, kStatic, std::string_view("/bin/static"));
  send_unsampled(channel, now(), 21, kSetuid, std::string_view("/bin/failed"));
  notes();
  send_unsampled(channel, now(), 21, kSetuid, {});
  send_three_accesses(now(), channel::BurstEnding::kComplete, true);
  const perfdata::ProbeNotes read = notes();
  EXPECT_EQ(read.bursts, (perfdata::BurstCounts{{{"complete", 2}, {"system_call", 1}}, 1, 1}));
  const auto unsampled = standing_entries(read.unsampled);
  ASSERT_EQ(unsampled.size(), 1);
  EXPECT_EQ(std::tuple(unsampled[0].pid, unsampled[0].reason, unsampled[0].program),
            std::tuple(20, "static", "/bin/static"));
}

TEST_F(FromAgents, ABurstThatDoesNotFitIsLostWholeAndCountedOnce) {
  open({}, {.data = 1});
  EXPECT_THAT(setup_notes, ElementsAre(testing::HasSubstr("each buffer is 32")));
  std::size_t sent = 0;
  while (send_three_accesses(now())) {
    ++sent;
  }
  EXPECT_EQ(samples().size(), 4 * sent);
  const auto lost = drained(RecordType::kLost);
  ASSERT_EQ(lost.size(), 1);
  EXPECT_EQ(abi::decode_lost(lost[0])->count, 4);
}

TEST_F(FromAgents, ATimeFromOutsideTheRecordingIsNotBelieved) {
  open();
  for (const std::uint64_t time : {std::uint64_t{1}, ~std::uint64_t{0}}) {
    send_three_accesses({.pid = 10, .tid = 11, .time = time});
  }
  EXPECT_THAT(samples(), IsEmpty());
  EXPECT_GT(totals().losses[LossCause::kMalformed], 0);
}

TEST_F(FromAgents, UnderAnotherBackendOnlyTheKernelTellsOfSamplesAndTasks) {
  open({.backend = "timer"});
  send_three_accesses(now());
  send_fork(channel, now(), {});
  send_unsampled(channel, now(), 20, channel::UnsampledReason::kStatic, std::string_view("x"));
  EXPECT_THAT(drained(RecordType::kSample), IsEmpty());
  EXPECT_THAT(drained(RecordType::kFork), IsEmpty());
  EXPECT_EQ(notes().unsampled.size(), 1);
}

TEST_F(FromAgents, AProgramThatWritesOverItsRingSpoilsOnlyWhatWasInIt) {
  open({.call_chains = true}, {.data = 1});
  std::mt19937_64 random(1);
  const channel::RingView& ring = description.segment->rings(channel::Pool::kRecords)[now().cpu];
  for (int round = 0; round < 2000; ++round) {
    const std::uint64_t start = ring.control->page.data_head;
    send_three_accesses(now());
    send_mapping(channel, now(), {.path = std::string_view("/lib/a.so")});
    send_comm(channel, now(), std::string_view("name"), false);
    send_unsampled(channel, now(), 1, {}, std::string_view("program"));
    const std::uint64_t written = ring.control->page.data_head - start;
    for (int damage = 0; damage < 4 && written != 0; ++damage) {
      const_cast<std::byte&>(ring.data[(start + random() % written) % ring.data.size()]) =
          static_cast<std::byte>(random());
    }
    if (round % 10 == 0) {
      (round % 20 == 0 ? ring.control->page.data_head : ring.control->page.data_tail) =
          random() >> (random() % 64);
    }
    samples();
    notes();
    records.clear();
  }
  EXPECT_GT(totals().losses[LossCause::kMalformed], 200);
  send_three_accesses(now());
  EXPECT_EQ(samples().size(), 4);
}

TEST_F(FromAgents, OnlyAWholeProcessOfTheCommandsIsHandedToTheTimer) {
  using enum channel::UnsampledReason;
  open();
  for (const auto& [pid, parent] :
       {std::pair(10, 1), {20, 10}, {21, 10}, {22, 10}, {23, 10}, {30, 1}}) {
    tree.write(fmt::format("proc/{}/stat", pid),
               fmt::format("{} (a) S {} 0 0 0 0 0 0 0 0 0 0 0 0 0 20 0 1 0 {} 0\n", pid, parent,
                           pid == 30 ? 500 : 600));
    tree.write(fmt::format("proc/{0}/task/{0}/stat", pid), "");
    tree.write(fmt::format("proc/{}/status", pid), fmt::format("Tgid:\t{}\n", pid));
  }
  source->fall_back_on(kernel, machine, plan.agent.timer.value(), 10);
  const std::string_view name = "program";
  send_unsampled(channel, now(), 20, kStatic, name);
  send_unsampled(channel, now(), 21, kNoTimer, name, channel::UnsampledPart::kSomeThreads);
  send_unsampled(channel, now(), 22, kPidNamespace, name, channel::UnsampledPart::kUnderInnerPid);
  const channel::Stamp before_failed_exec = now();
  send_unsampled(channel, now(), 23, kOther, {});
  send_unsampled(channel, before_failed_exec, 23, kStatic, name);
  send_unsampled(channel, now(), 30, kStatic, name);
  send_unsampled(channel, now(), 40, kStatic, name);
  std::vector<std::uint32_t> with_timer;
  for (const perfdata::UnsampledProcess& process : notes().unsampled) {
    if (process.has_timer) {
      with_timer.push_back(process.pid);
    }
  }
  EXPECT_THAT(with_timer, ElementsAre(20));
  EXPECT_THAT(kernel.calls(),
              testing::Each(testing::Field(&test::OpenCall::pid, testing::AnyOf(20, ::getpid()))));
}

}  // namespace
}  // namespace memprof::capture
