#include <nlohmann/json.hpp>

#include "report/fields_fixture.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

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

TEST_F(Fields, MemoryOfNoTypeIsBytesOnlyIfItIsReadByTheByte) {
  load(ip_of("byte_of", ""), kOnHeap + 8, 2);
  load(ip_of("word_of", ""), kOnHeap + 8);
  EXPECT_THAT(rows("-s type", "type,samples"), ElementsAre("byte|2", "null|1"));
}

TEST_F(Fields, AWordThroughAPointerToBytesIsBytesInAFile) {
  constexpr std::uint64_t kInFile = 0x7e0000000000;
  builder.mmap(1, {.pid = kPid, .start = kInFile, .length = 4096, .path = "/data/table"});
  load(ip_of("word_of", ""), kInFile + 8, 2);
  load(0, kInFile + 8);
  EXPECT_THAT(rows("-s type", "type,samples"), ElementsAre("byte|2", "null|1"));
}

TEST_F(Fields, APointerToBytesDoesNotHideADeclaredType) {
  allocate("grown", 6400);
  load(ip_of("byte_of", ""), kOnHeap + 24);
  EXPECT_THAT(rows("-s field", "field"), ElementsAre("particle::name"));
}

TEST_F(Fields, ATrailingArrayOfOneElementIsNoHole) {
  load(ip_of("old_flexible", "old_blob::data"), kOnHeap + 10);
  EXPECT_THAT(members_of(json("--layout old_blob").at("types").at(0).at("fields"), "offset,size"),
              ElementsAre("0|4", "4|2", "6|2"));
}

TEST_F(Fields, ATypeLargerThanItsObjectIsNotBelieved) {
  allocate("unstated", 24);
  load(ip_of("walk", "node::next"), kOnHeap + 16);
  EXPECT_THAT(rows("-s field", "field"), ElementsAre("offset 0x10"));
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
