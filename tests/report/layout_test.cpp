#include <random>

#include <nlohmann/json.hpp>

#include "memprof/perfdata/stall_notes.h"
#include "report/fields_fixture.h"

namespace memprof::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

class Layout : public Fields {
 protected:
  static constexpr std::uint64_t kMillisecond = 1'000'000;
  // So slow that every tick after such a load is wait.
  static constexpr std::uint64_t kSlowLatency = 60'000;

  // Its ticks become the last event.
  void record_with(const std::string& backend) {
    builder.settings.backend = backend;
    builder.events.resize(backend == "timer" ? 1 : 2);
    for (perfdata::Event& event : builder.events) {
      event.attr.type = abi::kTypeSoftware;
      event.attr.config = abi::kSoftwareTaskClock;
    }
  }

  void tick(std::uint64_t ip, std::uint64_t address, int copies = 1, std::uint64_t time = 0) {
    add({.ip = ip,
         .time = time,
         .addr = address,
         .period = kMillisecond,
         .data_src = abi::DataSource{.op = abi::kOpLoad}.pack()},
        copies, builder.events.size() - 1);
  }

  Rows fields_of(const std::string& type, std::string_view names) {
    return members_of(json("--layout " + type).at("types").at(0).at("fields"), names);
  }
};

TEST_F(Layout, ALayoutHasEveryMemberWithItsAccesses) {
  allocate("grown", 6400);
  load(ip_of("indexed", "particle::mass"), kOnHeap + 64 * 3 + 16, 3, 100);
  load(0, kOnHeap + 56, 1, 20);
  add({.addr = kOnHeap + 64 + 56, .data_src = kStoreToL1}, 2, 1);
  const nlohmann::json layout = json("--layout particle").at("types").at(0);
  EXPECT_THAT(members_of(nlohmann::json::array({layout}), "type,size,line_offset,samples"),
              ElementsAre("particle|64|16|6"));
  EXPECT_THAT(members_of(layout.at("fields"), "field,offset,size,first_line,loads,stores,weight"),
              ElementsAre("pos.x|0|4|0|0|0|0", "pos.y|4|4|0|0|0|0", "pos.z|8|4|0|0|0|0",
                          "id|12|4|0|0|0|0", "mass|16|8|0|3|0|300", "name|24|16|0|0|0|0",
                          "vel.x|40|4|0|0|0|0", "vel.y|44|4|0|0|0|0", "vel.z|48|4|1|0|0|0",
                          "flags|52|4|1|0|0|0", "age|56|8|1|1|2|20"));
  EXPECT_THAT(text("--layouts"), ContainsRegex("vel.y +float\n +-- line 1 --\n"));
  EXPECT_THAT(text("--layouts"), HasSubstr("Bytes: 16 in sampled fields, 48 in others, 0 in holes. "
                                           "Its objects start 16 bytes into a cache line."));
  EXPECT_THAT(text("--layout particle --format csv"),
              HasSubstr("\nparticle,mass,double,member,16,8,"));
}

TEST_F(Layout, ALayoutCountsAStructWhereverItIsNested) {
  allocate("grown", 6400);
  load(0, kOnHeap + 4, 2);
  load(0, kOnHeap + 44);
  EXPECT_THAT(members_of(json("--layout vec").at("types").at(0).at("fields"), "field,loads"),
              ElementsAre("x|0", "y|3", "z|0"));
}

TEST_F(Layout, AnUnknownTypeSuggestsTheSampledOnes) {
  load(ip_of("indexed", "particle::mass"), 0, 2);
  load(ip_of("walk", "node::next"), 0);
  const Outcome outcome = run("report", "--layout partcle");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              HasSubstr("did you mean 'particle'? the sampled ones are particle, node"));
  EXPECT_EQ(run("report", "--layout node --sort=mem").status, 2);
  EXPECT_EQ(run("report", "--layout node --format folded").status, 2);
}

TEST_F(Layout, StructsAndFieldsRankByWaitAndTicksAddNoCount) {
  record_with("probe");
  const std::uint64_t mass = ip_of("indexed", "particle::mass");
  const std::uint64_t next = ip_of("walk", "node::next");
  const std::uint64_t key = ip_of("walk", "node::key");
  add({.ip = mass, .addr = kOnHeap + 4096, .weight = kSlowLatency, .data_src = kLoadFromL3}, 50);
  add({.ip = next, .addr = kOnHeap + 16, .weight = kSlowLatency, .data_src = kLoadFromRam}, 2);
  load(key, kOnHeap, 30, 4);
  tick(mass, kOnHeap + 4096);
  tick(next, 0, 3);
  tick(key, kOnHeap, 9);
  EXPECT_THAT(members_of(json("--layouts").at("types"), "type,wait_ns,samples"),
              ElementsAre("node|3000000|32", "particle|1000000|50"));
  EXPECT_THAT(fields_of("node", "field,wait_ns,wait_share,cause,loads,samples"),
              IsSupersetOf({"key|0|0.0|null|30|30", "next|3000000|1.0|ram|2|2"}));
  EXPECT_THAT(text("--layouts --limit 1"),
              AllOf(ContainsRegex("3[.0]* ms of wait \\(75.0% of all\\), 32 samples"),
                    ContainsRegex("3[.0]* ms +100.0% +RAM +2 +0 +######## +next"),
                    ContainsRegex(" 30 +0 +\\. +key"), Not(HasSubstr("particle:"))));
}

TEST_F(Layout, AFieldsWaitIsThatOfTheKey) {
  record_with("probe");
  allocate("grown", 6400);
  const std::vector<std::uint64_t> ips{ip_of("indexed", "particle::mass"),
                                       ip_of("walk", "node::key"), ip_of("walk", "node::next")};
  std::mt19937_64 random(1);
  for (std::uint64_t time = 100; time < 1000; ++time) {
    const std::size_t which = random() % ips.size();
    const std::uint64_t address = kOnHeap + (which == 0 ? 16 : 8192) + 64 * (random() % 100);
    const bool misses = random() % 8 == 0;
    add({.ip = ips[which],
         .time = time,
         .addr = address,
         .weight = misses ? 40U : 4U,
         .data_src = misses ? kLoadFromRam : kLoadFromL1});
    tick(ips[which], which == 2 ? 0 : address, 1, time);
  }
  const nlohmann::json layouts = json("--layouts");
  Rows from_layouts;
  for (const nlohmann::json& type : layouts.at("types")) {
    for (const nlohmann::json& field : type.at("fields")) {
      if (field.at("wait_ns") > 0) {
        from_layouts.push_back(type.at("type").get<std::string>() +
                               "::" + field.at("field").get<std::string>() + '|' +
                               field.at("wait_ns").dump());
      }
    }
  }
  EXPECT_THAT(from_layouts, testing::SizeIs(3));
  EXPECT_THAT(members_of(json("-s field").at("wait").at("rows"), "field,wait_ns"),
              testing::UnorderedElementsAreArray(from_layouts));
}

TEST_F(Layout, ATimersPointerChaseHasItsFieldButNoPlaceInALine) {
  record_with("timer");
  const std::uint64_t next = ip_of("walk", "node::next");
  const perfdata::StallEvidence chase{.pid = kPid,
                                      .time = 50,
                                      .ip = next,
                                      .address = kOnHeap + 40,
                                      .data_src = abi::DataSource{.op = abi::kOpLoad}.pack(),
                                      .flags = perfdata::StallEvidence::kNextOfChase};
  perfdata::encode_stall_notes(builder.records, {&chase, 1});
  tick(next, 0, 4);
  EXPECT_THAT(members_of(json("--layouts").at("types"), "type,wait_ns,line_offset"),
              ElementsAre("node|4000000|null"));
  EXPECT_THAT(fields_of("node", "field,wait_ns,loads"), Contains("next|4000000|4"));
  EXPECT_THAT(text("--layouts"), AllOf(HasSubstr("At most 4"), HasSubstr("upper bound")));
}

TEST_F(Layout, AStructIsFoundByItsWaitAlone) {
  record_with("probe");
  const std::uint64_t next = ip_of("walk", "node::next");
  const perfdata::StallEvidence miss{.pid = kPid,
                                     .time = 50,
                                     .ip = next,
                                     .address = kOnHeap + 16,
                                     .data_src = kLoadFromRam,
                                     .line_cycles = kSlowLatency};
  perfdata::encode_stall_notes(builder.records, {&miss, 1});
  tick(next, 0, 2);
  EXPECT_THAT(members_of(json("--layouts").at("types"), "type,wait_ns,samples,line_offset"),
              ElementsAre("node|2000000|0|16"));
  EXPECT_THAT(text("--layouts"), HasSubstr("Bytes: 8 in sampled fields"));
}

TEST_F(Layout, AChaseThroughTypedObjectsKeepsTheFieldOfItsInstruction) {
  record_with("timer");
  allocate("into_global", 40);
  const std::uint64_t next = ip_of("walk", "node::next");
  const perfdata::StallEvidence chase{.pid = kPid,
                                      .time = 50,
                                      .ip = next,
                                      .address = kOnHeap + 16,
                                      .data_src = abi::DataSource{.op = abi::kOpLoad}.pack(),
                                      .flags = perfdata::StallEvidence::kNextOfChase};
  perfdata::encode_stall_notes(builder.records, {&chase, 1});
  tick(next, 0, 4);
  EXPECT_THAT(fields_of("node", "field,wait_ns"), Contains("next|4000000"));
}

TEST_F(Layout, WithNoTicksLatencyCountsAsOftenAsItsPeriod) {
  const auto sample = [&](std::uint64_t ip, std::uint64_t period, int copies) {
    add({.ip = ip, .period = period, .weight = 100, .data_src = kLoadFromRam}, copies);
  };
  sample(ip_of("indexed", "particle::mass"), 10, 9);
  sample(ip_of("walk", "node::key"), 10, 5);
  sample(ip_of("walk", "node::next"), 950, 1);
  EXPECT_THAT(members_of(json("--layouts").at("types"), "type,wait_ns"),
              ElementsAre("node|null", "particle|null"));
  EXPECT_THAT(fields_of("node", "field,wait_ns,latency_share,weight"),
              IsSupersetOf({"key|null|0.05|500", "next|null|0.95|100"}));
  EXPECT_THAT(text("--layout node"), ContainsRegex("######## +next"));
}

}  // namespace
}  // namespace memprof::test
