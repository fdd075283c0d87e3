#include <nlohmann/json.hpp>

#include "c2c/scenario.h"
#include "collecting/gather.h"
#include "memprof/base/text.h"
#include "memprof/decode/instruction.h"
#include "memprof/render/render.h"
#include "memprof/symbols/locate.h"
#include "memprof/views/c2c/document.h"
#include "support/host_checks.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using enum Op;

constexpr std::uint64_t kFirst = Scenario::kLine;

class C2c : public testing::Test, protected Scenario {
 protected:
  void contend(std::uint64_t line, int rounds, Op load = kSnoopedLoad) {
    for (int round = 0; round < rounds; ++round) {
      add({101, line, kStore});
      add({102, line + 8, load});
    }
  }

  void use_probe() {
    builder.settings.backend = "probe";
    for (perfdata::Event& event : builder.events) {
      event.attr.type = abi::kTypeSoftware;
      event.attr.config = abi::kSoftwareTaskClock;
    }
  }
};

TEST_F(C2c, RanksByLatencyAndPutsDoubtfulLinesLast) {
  contend(kFirst, 20, kRemoteLoad);
  contend(kFirst + 64, 50);
  contend(kFirst + 128, 3);
  contend(kFirst + 192, 10, kLoad);
  EXPECT_THAT(lines("address,verdict,weight"),
              ElementsAre("0x70000040|false|10000", "0x70000000|false|4000", "0x700000c0|false|400",
                          "0x70000080|unknown|600"));
  EXPECT_THAT(lines("address", "-d rmt --limit 1"), ElementsAre("0x70000000"));
  EXPECT_THAT(lines("address", "--percent-limit 20"), ElementsAre("0x70000040", "0x70000000"));
  EXPECT_EQ(json("--limit 1")["not_listed"]["beyond_limit"], 3);
  EXPECT_THAT(run("--limit 1").out, HasSubstr("3 more lines, with 33.3% of latency"));
}

TEST_F(C2c, TextGivesVerdictThenOffsetsThenAdvice) {
  contend(kFirst, 20);
  EXPECT_THAT(run().out,
              testing::ContainsRegex("#1 FALSE SHARING  100.0% of latency.*\n"
                                     "Line 0x70000000: 40 samples from 2 threads on 2 CPUs, "
                                     "39 handovers, 20 HITM loads.*\n.*Offset.*\n"
                                     " +\\+0 +20 +0 +written by thread 101.*\n"
                                     " +\\+8 +20 +20 +read by thread 102.*\n"
                                     "Move the data at \\+8"));
}

TEST_F(C2c, CsvHasARowForEachOffset) {
  contend(kFirst, 20);
  const std::string csv = run("--format csv").out;
  EXPECT_THAT(split(csv, '\n'), ElementsAre(testing::StartsWith("rank,address,verdict,offset,"),
                                            testing::StartsWith("1,0x70000000,false,0,"),
                                            testing::StartsWith("1,0x70000000,false,8,")));
}

TEST_F(C2c, TakesTheFiltersOfReportAndTheWordsOfPerf) {
  contend(kFirst, 20);
  const std::string later = std::to_string((now += 1'000'000'000) / 1'000'000'000);
  contend(kFirst + 64, 20);
  EXPECT_THAT(lines("address", "--time " + later + ","), ElementsAre("0x70000040"));
  EXPECT_THAT(verdicts("--tid 101"), IsEmpty());
  EXPECT_THAT(run("--pid 5").out, HasSubstr("Cannot judge sharing: no sample passes the filters"));
  const Outcome habit =
      run_here({"c2c", "report", "-NN", "--full-symbols", "--stdio", "-i", write()});
  EXPECT_EQ(habit.out, run().out);
  EXPECT_EQ(run("-d all").status, 2);
  EXPECT_THAT(run_here({"c2c", "record", "--help"}).out, HasSubstr("--ldlat"));
  EXPECT_THAT(run_here({"c2c", "record", "-u", "--", "-k", "true"}).err,
              HasSubstr("--all-user and --all-kernel cannot be used together"));
}

TEST_F(C2c, CoalesceGivesEachThreadItsOwnRow) {
  for (int round = 0; round < 20; ++round) {
    for (const std::uint32_t tid : {101U, 102U, 103U, 102U}) {
      add({tid, kFirst, kStore});
    }
  }
  const auto code = [&](std::string_view options) {
    return json(options)["lines"][0]["offsets"][0]["code"];
  };
  EXPECT_EQ(code("").size(), 1U);
  const nlohmann::json rows = code("-c pid,tid");
  ASSERT_EQ(rows.size(), 3U);
  EXPECT_EQ(rows[0]["pid"], 100);
  EXPECT_EQ(rows[0]["tid"], 102);
  EXPECT_EQ(rows[0]["samples"], 40);
  EXPECT_THAT(run("-c tid").out,
              testing::ContainsRegex("TID +Its samples\n.* 102 +40\n.* 101 +20\n"));
  EXPECT_THAT(run("-c tid --format csv").out, HasSubstr("tid 103"));
  EXPECT_THAT(run("-c cpu").err, HasSubstr("give any of pid, tid, iaddr and dso"));
}

TEST_F(C2c, WithoutStoresItCannotJudge) {
  mix(300, {{101, kFirst, kSnoopedLoad}, {102, kFirst + 8, kSnoopedLoad}});
  const auto expect_no_judgement = [&](const Rows& listed) {
    const Outcome outcome = run();
    EXPECT_THAT(outcome.out, HasSubstr("Cannot judge sharing: no stores were"));
    EXPECT_THAT(outcome.out, Not(HasSubstr("No contended line")));
    EXPECT_THAT(run("--format csv").err, HasSubstr("Cannot judge"));
    EXPECT_TRUE(json()["cannot_judge"].is_string());
    EXPECT_EQ(lines("verdict,doubt"), listed);
  };
  expect_no_judgement({});
  builder.settings.types = abi::AccessTypes::kLoads;
  expect_no_judgement({"unknown|no_stores"});
  builder.settings.types = abi::AccessTypes::kBoth;
  builder.events.resize(1);
  expect_no_judgement({"unknown|no_stores"});
}

TEST_F(C2c, AFilterThatDropsTheStoresLeavesNoJudgement) {
  contend(kFirst, 20);
  EXPECT_TRUE(json()["cannot_judge"].is_null());
  EXPECT_THAT(json("-t load")["cannot_judge"].get<std::string>(), HasSubstr("-t load"));
  EXPECT_THAT(run("-t store").out, HasSubstr("threads that only read a line are not seen"));
}

TEST_F(C2c, WithoutAddressesOrTimesItCannotJudge) {
  EXPECT_THAT(run().out, HasSubstr("Cannot judge sharing: there are no samples"));
  builder.sample({.pid = 100, .tid = 101, .data_src = kStoreToL1}, 1);
  EXPECT_THAT(run().out, HasSubstr("Cannot judge sharing: no sample has both a data address"));
  for (const std::uint32_t tid : {101, 102}) {
    builder.sample({.pid = 100, .tid = tid, .addr = kFirst, .data_src = kStoreToL1}, 1);
  }
  EXPECT_THAT(run().out, HasSubstr("Cannot judge sharing: the samples have no times"));
  EXPECT_THAT(lines("verdict,doubt"), ElementsAre("unknown|no_times"));
}

TEST_F(C2c, TheLineSizeIsTheRecordedMachines) {
  mix(200, {{101, kFirst, kStore}, {102, kFirst + 64, kStore}});
  EXPECT_THAT(verdicts(), IsEmpty());
  builder.features.architecture = "ppc64le";
  EXPECT_THAT(lines("advice"), ElementsAre(HasSubstr("128 bytes")));
  builder.features.caches = {{.level = 1, .line_size = 256, .type = "Data"}};
  EXPECT_EQ(json()["line_size"], 256);
  EXPECT_EQ(json("--double-cl")["line_size"], 512);
  builder.features.caches = {{.level = 1, .line_size = 0, .type = "Data"}};
  EXPECT_EQ(json()["line_size"], 128);
}

TEST_F(C2c, TheKernelsDataIsOneLineForAllProcesses) {
  constexpr std::uint64_t kInKernel = 0xffff888000001000;
  mix(200, {{101, kInKernel, kStore}, {201, kInKernel + 8, kStore}});
  EXPECT_THAT(lines("address,verdict"), ElementsAre("0xffff888000001000|false"));
}

TEST_F(C2c, HitmIsNullWhereTheHardwareGivesNone) {
  contend(kFirst, 20, kLoad);
  EXPECT_EQ(json()["hitm"], 0);
  builder.settings.backend = "amd-ibs";
  builder.features.cpu_id = "AuthenticAMD,25,1,1";
  EXPECT_TRUE(json()["hitm"].is_null());
  EXPECT_THAT(lines("verdict,hitm"), ElementsAre("false|null"));
}

TEST_F(C2c, ABurstCountsOnce) {
  use_probe();
  const auto add_bursts = [&](std::uint32_t count) {
    for (std::uint32_t burst = 0; burst < count; ++burst) {
      const std::uint32_t side = burst % 2;
      abi::Sample sample{.pid = 100,
                         .tid = 101 + side,
                         .time = now += 2'000'000,
                         .addr = kFirst + 8 * side,
                         .cpu = side,
                         .period = 4'000'000,
                         .data_src = kStoreToL1};
      builder.sample(sample, 1);
      for (int access = 0; access < 20; ++access) {
        builder.sample(sample);
      }
    }
  };
  add_bursts(4);
  EXPECT_THAT(lines("verdict,samples,bursts,period"), ElementsAre("unknown|84|4|16000000"));
  add_bursts(20);
  EXPECT_THAT(lines("verdict,bursts,share"), ElementsAre("false|24|1.0"));
}

TEST_F(C2c, DiffDoesNotTakeARunOnOneCpuForACure) {
  contend(kFirst, 100);
  Scenario later;
  later.on_one_cpu = true;
  later.mix(200, {{101, kFirst, kStore}, {102, kFirst + 8, kLoad}});
  const Outcome outcome = run_here({"diff", write(), later.write(), "--format=json"});
  EXPECT_THAT(outcome.err, HasSubstr("its threads took turns on one CPU"));
  EXPECT_THAT(nlohmann::json::parse(outcome.out)["lines"], IsEmpty());
}

TEST_F(C2c, NamesTheProgramsThatTheProbeDidNotSee) {
  use_probe();
  builder.sample({.pid = 100, .tid = 101, .time = ++now, .addr = kFirst, .data_src = kStoreToL1});
  perfdata::encode_unsampled_process(builder.records, {7, 1, "static", "/bin/tool"});
  EXPECT_THAT(run().out, HasSubstr("Not sampled: /bin/tool (pid 7) is statically linked."));
  EXPECT_THAT(members_of(json()["caveats"], "id,severity"),
              testing::IsSupersetOf({"unsampled_programs|warning", "no_loads|warning"}));
}

// With the instructions of the `sharing` program.
class C2cWithCode : public C2c {
 protected:
  static constexpr std::uint64_t kCodeBias = 0x550000000000;

  void SetUp() override {
    SKIP_IF(!kHasDecoder, kArchitecture) << "this machine's instructions cannot be decoded";
    ASSERT_TRUE(set);
    for (const symbols::Segment& segment : program->image()->segments()) {
      if (segment.executable) {
        map(kPid, {.start = kCodeBias + segment.address,
                   .length = segment.file_size,
                   .file_offset = segment.file_offset,
                   .build_id = program->image()->build_id(),
                   .prot = abi::kProtExecute,
                   .path = path});
      }
    }
  }

  // The last instruction of `function` that does just this to 8 bytes, or zero.
  std::uint64_t instruction(std::string_view function, std::uint8_t op) const {
    std::uint32_t index = 0;
    while (program->functions()[index].name != function) {
      ++index;
    }
    const symbols::Symbol symbol = program->functions()[index];
    std::uint64_t found = 0;
    for (std::uint64_t at = symbol.start; at < symbol.start + symbol.size;) {
      const auto decoded = decode::decode_instruction(*set, program->image()->read(at, 15)).value();
      const bool is_wanted = decoded.access.op == op && decoded.access_width == 8 &&
                             decoded.flow == decode::Flow::kNext;
      found = is_wanted ? kCodeBias + at : found;
      at += decoded.length;
    }
    return found;
  }

  std::string path = program_path("sharing");
  std::shared_ptr<const symbols::Binary> program =
      symbols::locate_binary({.path = path, .from_this_machine = true}, {}).binary;
  std::optional<decode::InstructionSet> set =
      decode::instruction_set_of(program->image()->is_64_bit(), program->image()->machine());
};

TEST_F(C2cWithCode, AWideReadOfWrittenBytesIsTrueSharing) {
  const std::uint64_t read = instruction("only_read", abi::kOpLoad);
  mix(200, {{101, kFirst + 4, kStore}, {102, kFirst, kSnoopedLoad, read}});
  mix(100, {{101, kFirst + 64 + 8, kStore}, {102, kFirst + 64, kSnoopedLoad, read}});
  EXPECT_THAT(verdicts(), ElementsAre("true", "false"));
  EXPECT_THAT(offsets("offset,width"), ElementsAre("0|8", "4|null"));
  EXPECT_THAT(members_of(json()["lines"][0]["offsets"][0]["code"], "sym,srcline,reads,writes"),
              ElementsAre(testing::MatchesRegex("only_read\\|sharing\\.c:[0-9]+\\|true\\|false")));
}

TEST_F(C2cWithCode, TheSnoopedLoadOfAnUpdateShowsAWriter) {
  SKIP_IF(set != decode::InstructionSet::kX86, kArchitecture)
      << "atomics need not be single instructions";
  const std::uint64_t update = instruction("add_atomically", abi::kOpLoad | abi::kOpStore);
  ASSERT_NE(update, 0);
  mix(200, {{101, kFirst, kSnoopedLoad, update}, {102, kFirst + 8, kSnoopedLoad, update}});
  EXPECT_THAT(offsets("offset,writers"), ElementsAre("0|[101]", "8|[102]"));
}

TEST_F(C2cWithCode, SoDoesALoadThatIsWrittenBackThoughNoStoreWasSampled) {
  const std::uint64_t load = instruction("add_plainly", abi::kOpLoad);
  mix(200, {{101, kFirst, kSnoopedLoad, load}, {102, kFirst + 8, kSnoopedLoad, load}});
  EXPECT_TRUE(json()["cannot_judge"].is_null());
  EXPECT_THAT(verdicts(), ElementsAre("false"));
  EXPECT_THAT(offsets("offset,writers"), ElementsAre("0|[101]", "8|[102]"));
}

// Many lines, of every kind, with ties in cost and in time.
class C2cAtRandom : public C2c {
 protected:
  void SetUp() override {
    std::mt19937 random(3);
    mean_gap = 1000;
    for (int sample = 0; sample < 6000; ++sample) {
      const std::uint64_t line = random() % (1 + random() % 300);
      const auto tid = static_cast<std::uint32_t>(101 + random() % 4);
      const std::uint64_t slot = line % 2 == 0 ? tid % 4 : random() % 3;
      now -= now % 2000;
      add({tid, kFirst + 64 * line + 8 * slot, static_cast<Op>(random() % 5),
           0x1000 + random() % 9});
    }
  }
};

c2c::Contention search(query::Analysis& analysis, const c2c::Options& options) {
  query::Query query(analysis, {});
  c2c::Contention contention;
  c2c::find_contention(query, options,
                       [&](c2c::Contention found) { contention = std::move(found); });
  query.run();
  return contention;
}

TEST_F(C2cAtRandom, TheResultDependsNeitherOnWorkersNorOnMemory) {
  const std::string file = write();
  const auto judge = [&](unsigned workers, std::uint64_t most_sample_bytes) {
    access::Profile profile(file, {}, 4096);
    query::Analysis analysis(profile, {}, workers);
    const c2c::Options options{.most_doubtful_lines = 20, .most_sample_bytes = most_sample_bytes};
    std::ostringstream out;
    render::write_document(
        out, c2c::make_document(profile, search(analysis, options), c2c::DocumentForm::kNested),
        render::Format::kJson, std::nullopt);
    return out.str();
  };
  const std::string expected = judge(1, 100'000'000);
  const Rows found = members_of(nlohmann::json::parse(expected)["lines"], "verdict");
  EXPECT_THAT(found, testing::IsSupersetOf({"false", "true", "unknown"}));
  EXPECT_TRUE(judge(3, 100'000'000) == expected);
  EXPECT_TRUE(judge(4, 1500) == expected);
}

TEST_F(C2cAtRandom, TheAccessesFoundOnALineAreThoseThatItCounts) {
  access::Profile profile(write());
  query::Analysis analysis(profile, {}, 2);
  const c2c::Contention contention = search(analysis, {});
  const c2c::LineLookup line_of = c2c::make_line_lookup(analysis, contention);
  std::vector<std::uint64_t> found(contention.lines.size());
  profile.for_each_batch(1, [&](unsigned /*worker*/, access::Batch batch) {
    for (const access::Access& access : batch) {
      if (const auto line = line_of(access)) {
        ++found[*line];
      }
    }
  });
  std::vector<std::uint64_t> counted;
  counted.reserve(contention.lines.size());
  for (const c2c::SharedLine& line : contention.lines) {
    counted.push_back(line.sums.samples);
  }
  EXPECT_EQ(found, counted);
  EXPECT_GT(counted.size(), 100);
}

TEST(C2cPacking, KeepsEveryBitOfEveryField) {
  std::mt19937_64 random(1);
  const c2c::LineId line{random()};
  c2c::SampleBins bins(0, UINT32_MAX);
  c2c::SamplePacker packer(bins);
  // A few bytes change each time, so that every word is both stored and left out.
  std::array<std::uint8_t, sizeof(c2c::LineSample)> bytes{};
  std::vector<decltype(bytes)> expected;
  for (int count = 0; count < 5000; ++count) {
    for (std::uint64_t changes = random() % 8; changes != 0; --changes) {
      bytes.at(random() % bytes.size()) = static_cast<std::uint8_t>(random());
    }
    auto sample = std::bit_cast<c2c::LineSample>(bytes);
    sample.offset %= 512;
    sample.flags %= 2 * c2c::kTimeOnly;
    packer.add(line, sample);
    expected.push_back(std::bit_cast<decltype(bytes)>(sample));
  }
  packer.finish();
  std::vector<c2c::LineSample> buffer;
  const auto lines = bins.take(c2c::SampleBins::bin_of(line), buffer);
  ASSERT_EQ(lines.size(), 1);
  EXPECT_EQ(lines[0].id, line);
  EXPECT_TRUE(std::ranges::equal(lines[0].all, expected, {}, [](const c2c::LineSample& sample) {
    return std::bit_cast<decltype(bytes)>(sample);
  }));
}

}  // namespace
}  // namespace memprof::test
