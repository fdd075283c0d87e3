#pragma once

#include <mutex>
#include <random>

#include <gmock/gmock.h>

#include "memprof/access/profile.h"
#include "memprof/runahead/levels.h"
#include "support/recording_builder.h"
#include "support/temp_dir.h"

// Recordings made by hand, and what the wait model makes of their ticks.
namespace memprof::access {

using perfdata::StallEvidence;
using runahead::TimedLevel;

inline constexpr std::uint32_t kPid = 7;
inline constexpr std::uint64_t kTickNs = 4'000'000;
inline constexpr std::uint64_t kLoad = 0x1000;
inline constexpr std::uint64_t kOtherCode = 0x2000;
inline constexpr std::uint64_t kSmall = 0x10'0000;
inline constexpr std::uint64_t kLarge = 0x7000'0000;
inline constexpr int kTicks = 2000;

inline std::uint64_t source(TimedLevel level, std::uint8_t op = abi::kOpLoad) {
  return runahead::data_source_word(op, level, false);
}

class WaitModelTest : public testing::Test {
 protected:
  WaitModelTest() { use("probe", true); }

  // The ticks are the last event.
  void use(const std::string& backend, bool notes_stalls = false) {
    perfdata::Event clock = test::memory_event("ticks", abi::kSoftwareTaskClock, 2);
    clock.attr.type = abi::kTypeSoftware;
    perfdata::Event accesses = backend == "probe" ? clock : test::memory_event("loads", 0x1cd, 1);
    accesses.ids = {1};
    builder.events = backend == "timer" ? std::vector{clock} : std::vector{accesses, clock};
    builder.settings = {.backend = backend, .notes_stalls = notes_stalls};
  }

  void tick(std::uint64_t ip, std::uint64_t address, abi::DataSource from = {.op = abi::kOpLoad}) {
    builder.sample({.ip = ip,
                    .pid = kPid,
                    .tid = kPid + thread,
                    .time = now += thread == 0 ? kTickNs : 1,
                    .addr = address,
                    .period = kTickNs,
                    .data_src = from.pack()},
                   builder.events.size() - 1);
  }

  void note(StallEvidence evidence) {
    evidence.pid = kPid;
    evidence.tid += kPid;
    evidence.time = now;
    evidence.landings[0] = (evidence.waiting_ip != 0 ? evidence.waiting_ip : evidence.ip) + 4;
    perfdata::encode_stall_notes(builder.records, {&evidence, 1});
  }
  void miss(std::uint64_t ip, std::uint64_t address, std::uint32_t walk = 0) {
    note({.ip = ip,
          .address = address,
          .data_src = source(TimedLevel::kRam),
          .line_cycles = 300,
          .walk_cycles = walk});
  }
  void hits(std::uint64_t ip, std::uint64_t address, std::uint32_t count) {
    note({.ip = ip,
          .address = address,
          .data_src = source(TimedLevel::kL1OrL2),
          .executions = count});
  }
  void sample(std::uint64_t ip, std::uint64_t data_src, std::uint64_t latency) {
    builder.sample({.ip = ip,
                    .pid = kPid,
                    .tid = kPid,
                    .time = now,
                    .addr = anywhere(),
                    .period = 1,
                    .weight = latency,
                    .data_src = data_src});
  }
  std::uint64_t anywhere() { return kLarge + (random() % (1U << 22) << 6); }

  // In time order.
  std::vector<Access> judged(unsigned workers = 1) {
    Profile profile(builder.write(folder / "perf.data"), {}, 4096);
    std::mutex mutex;
    std::vector<Access> ticks;
    profile.for_each_batch(workers, [&](unsigned /*worker*/, Batch batch) {
      const std::scoped_lock lock(mutex);
      std::ranges::copy_if(batch, std::back_inserter(ticks), &Access::cpu_ns);
    });
    measure = profile.measure();
    std::ranges::sort(ticks, {}, &Access::time);
    return ticks;
  }

  static WaitSum sum_of(std::span<const Access> ticks) {
    WaitSum sum;
    for (const Access& access : ticks) {
      sum.add(access);
    }
    return sum;
  }
  static double share(std::span<const Access> ticks, std::optional<Cause> cause = {}) {
    const WaitSum sum = sum_of(ticks);
    return static_cast<double>(cause ? sum.causes.at(static_cast<std::size_t>(*cause))
                                     : sum.wait_ns) /
           static_cast<double>(sum.cpu_ns);
  }

  test::RecordingBuilder builder;
  test::TempDir folder;
  std::mt19937_64 random{1};
  std::uint64_t now = 0;
  std::uint32_t thread = 0;  // The others tick at the same time as the first.
  Measure measure = Measure::kLatency;
};

}  // namespace memprof::access
