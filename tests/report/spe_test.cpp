#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "memprof/base/descriptor.h"
#include "memprof/decode/spe_metadata.h"
#include "report/report_fixture.h"
#include "support/spe_packets.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;

// A trace of two CPUs, whose clock ticks every 10 ns.
class SpeReport : public Reporting {
 protected:
  void SetUp() override {
    builder.events = {memory_event("arm_spe_0/ts_enable=1/", 1, 1)};
    builder.settings.backend = "arm-spe";
    builder.features.cpu_id = "0x00000000410fd0c0";
    abi::encode_time_conversion(builder.records, {.mult = 10});
    abi::encode_auxtrace_info(builder.records, decode::spe_auxtrace_info(8, true));
  }

  void switch_in(std::uint64_t time, std::uint32_t cpu, std::uint32_t tid) {
    abi::encode_record(builder.records, abi::RecordType::kSwitch, 0, [&] {
      abi::SampleLayout(builder.events[0].attr)
          .encode_trailer(builder.records, {kPid, tid, time, 1, cpu});
    });
  }

  // Cuts each CPU's trace in the middle of records, as a ring that wraps does.
  nlohmann::json report(const std::string& keys, const std::string& jobs = "1") {
    constexpr std::size_t kPiece = 40;
    const std::string path = folder / "spe.data";
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600));
    perfdata::Writer writer(file.get(), path, {}, builder.events, builder.features,
                            builder.settings);
    writer.write_records(builder.records.bytes());
    for (std::uint32_t cpu = 0; cpu < traces.size(); ++cpu) {
      const Bytes trace = traces.at(cpu).bytes();
      for (std::size_t at = 0; at < trace.size(); at += kPiece) {
        writer.write_trace({.offset = at, .buffer = cpu, .tid = abi::kAbsent, .cpu = cpu},
                           trace.subspan(at, std::min(kPiece, trace.size() - at)));
      }
    }
    writer.finish();
    return nlohmann::json::parse(
        run_here({"report", "-i", path, "-s", keys, "-j", jobs, "--format=json"}).out);
  }

  std::array<ByteBuffer, 2> traces;
};

TEST_F(SpeReport, CountsLoadsAndStoresByLevel) {
  append_spe_record(
      traces[0],
      {.pc = 0x10, .address = 0x1000, .latency = 200, .source = kSpeFromRam, .timestamp = 1});
  append_spe_record(traces[0], {.operation = SpeOperation::kBranch, .pc = 0x10, .timestamp = 2});
  append_spe_record(
      traces[1],
      {.pc = 0x10, .address = 0x1000, .latency = 7, .source = kSpeFromL1, .timestamp = 3});
  const nlohmann::json json = report("mem,cpu");
  EXPECT_THAT(members_of(json["tables"][0]["rows"], "mem,cpu,weight"),
              ElementsAre("RAM hit|0|200", "L1 hit|1|7"));
  EXPECT_EQ(json["counts"]["spe_records"], 3);
  EXPECT_EQ(json["counts"]["not_memory"], 1);
  EXPECT_EQ(report("mem,cpu", "2"), json);
}

TEST_F(SpeReport, FindsTheThreadByContextOrElseBySwitches) {
  builder.comm(1, {kPid, 103, "by-context"});
  switch_in(100, 0, 101);
  switch_in(200, 0, 102);
  switch_in(100, 1, 109);
  append_spe_record(traces[0], {.pc = 0x10, .latency = 5, .timestamp = 19});
  append_spe_record(traces[0], {.pc = 0x10, .latency = 4, .timestamp = 20});
  append_spe_record(traces[0], {.pc = 0x10, .latency = 3, .context_id = 103, .timestamp = 21});
  append_spe_record(traces[1], {.pc = 0x10, .latency = 2, .timestamp = 9});
  // An id from outside the recorder's pid namespace.
  append_spe_record(traces[1], {.pc = 0x10, .latency = 1, .context_id = 77777, .timestamp = 30});
  EXPECT_THAT(members_of(report("pid,tid")["tables"][0]["rows"], "pid,tid"),
              ElementsAre("100|101", "100|102", "100|103", "null|null", "100|109"));
}

}  // namespace
}  // namespace memprof::test
