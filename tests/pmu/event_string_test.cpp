#include "memprof/pmu/event_string.h"

#include <random>

#include <gmock/gmock.h>

#include "machines/machines.h"
#include "resolving.h"

namespace memprof::pmu {
namespace {

using testing::HasSubstr;

TEST(EventString, CommasBetweenSlashesDoNotEndAnEvent) {
  const auto groups = parse_event_list("cycles:u, cpu/mem-loads, ldlat=50,name='slow'/P ,r1cd");
  ASSERT_EQ(groups.size(), 3U);
  EXPECT_EQ(groups[0][0].text, "cycles:u");
  const EventSpec& loads = groups[1][0];
  EXPECT_EQ(loads.head, "cpu");
  EXPECT_EQ(loads.terms, "mem-loads,ldlat=50");
  EXPECT_EQ(loads.label, "slow");
  EXPECT_TRUE(loads.modifiers.most_precise);
  EXPECT_FALSE(groups[2][0].has_slashes);
}

TEST(EventString, AGroupsModifiersAddToItsMembers) {
  const auto groups = parse_event_list("{a,b:k,cpu/c/:pp}:u,d");
  ASSERT_EQ(groups.size(), 2U);
  ASSERT_EQ(groups[0].size(), 3U);
  EXPECT_EQ(groups[0][0].text, "a:u");
  EXPECT_EQ(groups[0][1].text, "b:ku");
  EXPECT_EQ(groups[0][2].text, "cpu/c/ppu");
  EXPECT_EQ(groups[0][2].modifiers, (Modifiers{.user = true, .precise = 2}));
  EXPECT_EQ(groups[1][0].modifiers, Modifiers());
}

TEST(EventString, ModifiersSetOnlyWhatTheyName) {
  abi::EventAttr attr{.exclude_kernel = true, .precise_ip = 2};
  parse_event_list("a:HID")[0][0].modifiers.apply_to(attr);
  EXPECT_TRUE(attr.exclude_kernel && attr.exclude_guest && attr.exclude_idle && attr.pinned);
  EXPECT_FALSE(attr.exclude_host || attr.exclude_user || attr.exclude_hv);
  EXPECT_TRUE(attr.precise_ip == 2);

  parse_event_list("a:kppp")[0][0].modifiers.apply_to(attr);
  EXPECT_TRUE(attr.exclude_user && attr.exclude_hv && !attr.exclude_kernel);
  EXPECT_TRUE(attr.precise_ip == 3);
}

TEST(EventString, SyntaxErrorsSayWhatWasExpected) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "expected an event at the end"},
      {"a,,b", "expected an event before ',b'"},
      {"cpu/mem-loads", "expected a closing '/'"},
      {"{a,b", "expected '}'"},
      {"{a,{b}}", "expected an event before '{b}}'"},
      {"a}", "expected a comma before '}'"},
      {"a:", "expected modifiers"},
      {"a:z", "unknown modifier 'z'"},
      {"sched:sched_switch", "tracepoints"},
      {"a:pppp", "more than three p"},
      {"cpu/ldlat=/", "term 'ldlat=' is incomplete"},
      {std::string(kMaxEventListBytes + 1, 'a'), "longer than 16 KiB"},
  };
  for (const auto& one : cases) {
    EXPECT_THROW(parse_event_list(one.first), UsageError);
    EXPECT_THAT(error_of([&] { parse_event_list(one.first); }), HasSubstr(one.second));
  }
}

TEST(EventString, AnyTextIsRefusedOrReadsBackAsItWasShown) {
  const char* const pieces[] = {"cpu_core", "cpu",  "mem-loads", "ldlat",    "cycles", "r1",
                                "name",     "u",    "p",         "=",        "=7",     "=?",
                                "/",        "/",    ",",         ":",        "{",      "}",
                                " ",        "\xff", "/,",        "cpu_atom/"};
  const test::MachineTree tree("alder-lake");
  const Catalog catalog(tree.paths());
  std::mt19937 random(1);
  int resolved = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text;
    for (auto count = 1 + random() % 7; count > 0; --count) {
      text += pieces[random() % std::size(pieces)];
    }
    std::vector<ResolvedEvent> events;
    error_of([&] { events = resolve_text(catalog, text); });
    for (const ResolvedEvent& event : events) {
      if (text.find("name") == std::string::npos) {
        EXPECT_EQ(resolve_text(catalog, event.name).at(0).encoding.config, event.encoding.config);
        ++resolved;
      }
    }
  }
  EXPECT_GT(resolved, 50);
}

}  // namespace
}  // namespace memprof::pmu
