#include <nlohmann/json.hpp>

#include "report/report_fixture.h"
#include "types/fixture.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::uint64_t kLoadedAt = 0x550000000000;
constexpr std::uint64_t kOnHeap = 0x7f0000000010;

// Samples in tests/types/fixtures/plain.c, mapped as a loader would.
class Fields : public Reporting {
 protected:
  void SetUp() override {
    if (!program) {
      GTEST_SKIP() << "this is neither x86-64 nor arm64";
    }
    for (const symbols::Segment& segment : program->binary().image()->segments()) {
      const std::uint64_t slack = segment.address % 4096;
      builder.mmap(1, {.pid = kPid,
                       .start = kLoadedAt + segment.address - slack,
                       .length = round_up(slack + segment.memory_size, 4096),
                       .file_offset = segment.file_offset - slack,
                       .build_id = program->binary().image()->build_id(),
                       .prot = segment.executable ? abi::kProtExecute : abi::kProtRead,
                       .path = types_fixture_path("plain")});
    }
    builder.mmap(1, {.pid = kPid, .start = kOnHeap - 16, .length = 1 << 20, .path = "//anon"});
  }

  std::uint64_t address_of(const std::string& symbol) const {
    return kLoadedAt + program->address_of(symbol);
  }

  // Of the instruction in `function` that accesses `field`.
  std::uint64_t ip_of(const std::string& function, const std::string& field) const {
    for (const auto& [address, effect] : program->instructions(program->address_of(function))) {
      if (effect.address && program->field_at(address) == field) {
        return kLoadedAt + address;
      }
    }
    ADD_FAILURE() << function << " does not access " << field;
    return 0;
  }

  void allocate(const std::string& function, std::uint64_t size) {
    auto stack = program->allocating_stacks(program->address_of(function)).at(0);
    for (std::uint64_t& address : stack) {
      address += kLoadedAt;
    }
    builder.allocation({.pid = kPid, .start = kOnHeap, .size = size, .from = 10}, stack);
  }

  void load(std::uint64_t ip, std::uint64_t address, int copies = 1, std::uint64_t weight = 0) {
    add({.ip = ip, .addr = address, .weight = weight, .data_src = kLoadFromL1}, copies);
  }

  std::unique_ptr<TypedProgram> program = TypedProgram::open(types_fixture_path("plain"));
};

TEST_F(Fields, A32BitKernelsCodeIsNotTakenForTheProgramsAtThatAddress) {
  builder.features.architecture = "i686";
  builder.sample({.ip = ip_of("walk", "node::next"),
                  .pid = kPid,
                  .tid = kPid,
                  .time = 20,
                  .addr = kOnHeap + 16,
                  .data_src = kLoadFromL1},
                 0, abi::CpuMode::kKernel);
  EXPECT_THAT(rows("-s field", "field,samples"), ElementsAre("null|1"));
}

TEST_F(Fields, AGlobalsTypeNeedsNothingOfTheCode) {
  load(0, address_of("the_world") + 16, 3);
  load(0, address_of("the_world") + 88 + 40 * 21 + 16, 2);
  load(0, address_of("the_list"));
  EXPECT_THAT(rows("-s field,type,typeoff", "field,type,typeoff"),
              ElementsAre("world::head|world|world+0x10 (head)",
                          "world::cells[][].next|world|world+0x68 (cells[][].next)",
                          "(node*)|node*|node*+0x0"));
}

TEST_F(Fields, APointersTypeNeedsNoAddress) {
  load(ip_of("walk", "node::next"), 0);
  EXPECT_THAT(rows("-s field", "field"), ElementsAre("node::next"));
}

TEST_F(Fields, AnIpThatMayHaveSkiddedSaysNothing) {
  builder.events.front().attr.precise_ip = 1;
  load(ip_of("walk", "node::next"), kOnHeap + 16);
  EXPECT_THAT(rows("-s field", "field"), ElementsAre("null"));
}

TEST_F(Fields, AStoreIsNotNamedAfterALoad) {
  add({.ip = ip_of("walk", "node::next"), .addr = kOnHeap + 16, .data_src = kStoreToL1}, 1, 1);
  EXPECT_THAT(members_of(json("-s field").at("tables").at(1).at("rows"), "field"),
              ElementsAre("null"));
}

TEST_F(Fields, AnAllocationsTypeHoldsForEveryElement) {
  allocate("grown", 6400);
  load(0, kOnHeap + 64 * 70 + 16, 2);
  load(0, kOnHeap + 64 * 99 + 44);
  EXPECT_THAT(rows("-s field", "field"), ElementsAre("particle::mass", "particle::vel.y"));
  EXPECT_EQ(json("-s field").at("typing").at("allocation"), 3);
}

TEST_F(Fields, WhatFollowsAHeaderHasOnlyItsOffset) {
  allocate("with_payload", 160);
  load(0, kOnHeap + 8, 2);
  load(0, kOnHeap + 24);
  EXPECT_THAT(rows("-s field", "field"), ElementsAre("link::prev", "offset 0x18"));
}

TEST_F(Fields, SourcesThatDisagreeGiveOnlyTheOffset) {
  allocate("grown", 64);
  load(ip_of("indexed", "particle::mass"), kOnHeap + 16, 3);
  load(ip_of("walk", "node::next"), kOnHeap + 16);
  EXPECT_THAT(rows("-s field", "field"), ElementsAre("particle::mass", "offset 0x10"));
  EXPECT_THAT(text("-s field"),
              HasSubstr("The field is known for 75.0% of the samples: 75.0% from the allocation "
                        "site. 25.0% are not named because the sources disagree."));
}

TEST_F(Fields, APoolOfBytesHoldsWhateverTheCodeSays) {
  allocate("from_arena", 6400);
  load(ip_of("walk", "node::next"), kOnHeap + 56, 2);
  load(0, kOnHeap + 56);
  EXPECT_THAT(rows("-s type", "type"), ElementsAre("node", "null"));
}

TEST_F(Fields, ATypeLargerThanItsObjectIsNotBelieved) {
  allocate("unstated", 24);
  load(ip_of("walk", "node::next"), kOnHeap + 16);
  EXPECT_THAT(rows("-s field", "field"), ElementsAre("offset 0x10"));
}

TEST_F(Fields, ALayoutHasEveryMemberWithItsAccesses) {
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
  EXPECT_THAT(text("--layouts"), testing::ContainsRegex("vel.y +float\n +-- line 1 --\n"));
  EXPECT_THAT(text("--layouts"), HasSubstr("Bytes: 16 in sampled fields, 48 in others, 0 in holes. "
                                           "Its objects start 16 bytes into a cache line."));
  EXPECT_THAT(text("--layout particle --format csv"),
              HasSubstr("\nparticle,mass,double,member,16,8,"));
}

TEST_F(Fields, ALayoutCountsAStructWhereverItIsNested) {
  allocate("grown", 6400);
  load(0, kOnHeap + 4, 2);
  load(0, kOnHeap + 44);
  EXPECT_THAT(members_of(json("--layout vec").at("types").at(0).at("fields"), "field,loads"),
              ElementsAre("x|0", "y|3", "z|0"));
}

TEST_F(Fields, AnUnknownTypeSuggestsTheSampledOnes) {
  load(ip_of("indexed", "particle::mass"), 0, 2);
  load(ip_of("walk", "node::next"), 0);
  const Outcome outcome = run("report", "--layout partcle");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              HasSubstr("did you mean 'particle'? the sampled ones are particle, node"));
  EXPECT_EQ(run("report", "--layout node --sort=mem").status, 2);
  EXPECT_EQ(run("report", "--layout node --format folded").status, 2);
}

TEST_F(Fields, TheOutputIsTheSameForAnyNumberOfWorkers) {
  allocate("grown", 6400);
  const std::vector<std::uint64_t> ips{0, ip_of("indexed", "particle::mass"),
                                       ip_of("walk", "node::key")};
  for (std::uint64_t count = 0; count < 30'000; ++count) {
    load(ips[count % 3], (count % 5 == 0 ? address_of("the_world") : kOnHeap) + count * 8 % 2600, 1,
         count % 97);
  }
  for (const std::string options : {"-s type,field,typeoff", "--layouts"}) {
    const std::string alone = text(options + " -j 1");
    EXPECT_THAT(alone, HasSubstr("mass"));
    EXPECT_EQ(text(options + " -j 4"), alone);
  }
}

TEST_F(Fields, TheDefaultScreenNamesTheLineTheFieldAndTheObject) {
  builder.settings.backend = "timer";
  builder.events = {memory_event("task-clock", 1, 1)};
  builder.events[0].attr.type = abi::kTypeSoftware;
  add({.ip = ip_of("walk", "node::next"),
       .addr = kOnHeap + 16,
       .period = 1'000'000,
       .data_src = abi::DataSource{.op = abi::kOpLoad}.pack()},
      100);
  EXPECT_THAT(text(""),
              testing::AllOf(testing::ContainsRegex("100 ms +100% +walk +plain.c:[0-9]+\n"
                                                    " +data: node::next in anonymous mapping"),
                             HasSubstr("Heap is named by mapping")));
}

TEST_F(Fields, TheDefaultScreenSaysNothingOfTheHeapIfItsRowsHaveNone) {
  builder.settings.backend = "timer";
  builder.events = {memory_event("task-clock", 1, 1)};
  builder.events[0].attr.type = abi::kTypeSoftware;
  add({.ip = address_of("walk"),
       .addr = address_of("the_world") + 16,
       .period = 1'000'000,
       .data_src = abi::DataSource{.op = abi::kOpLoad}.pack()},
      100);
  EXPECT_THAT(text(""), testing::AllOf(HasSubstr("the_world defined at plain.c"),
                                       testing::Not(HasSubstr("Heap"))));
}

}  // namespace
}  // namespace memprof::test
