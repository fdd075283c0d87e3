#include "memprof/pmu/event.h"

#include <gmock/gmock.h>

#include "machines/machines.h"
#include "resolving.h"

namespace memprof::pmu {
namespace {

using test::MachineTree;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class SkylakeEvent : public testing::Test {
 protected:
  ResolvedEvent one(std::string_view text) const {
    const auto events = resolve_text(catalog, text);
    EXPECT_EQ(events.size(), 1U) << text;
    return events.at(0);
  }

  MachineTree tree{"skylake"};
  Catalog catalog{tree.paths()};
};

TEST_F(SkylakeEvent, ATermReplacesTheAliasesValueWhereverItStands) {
  for (const char* text :
       {"cpu/mem-loads,ldlat=4/", "cpu/ldlat=0X4,MEM-LOADS/P", "mem-loads/ldlat=4/"}) {
    const ResolvedEvent event = one(text);
    EXPECT_EQ(event.origin, Origin::kSysfs);
    EXPECT_EQ(event.name, text);
    EXPECT_EQ(event.encoding.type, 4U);
    EXPECT_THAT(event.encoding.config, ElementsAre(0x1cd, 4, 0, 0, 0));
  }
  EXPECT_THAT(encode(*catalog.find("cpu"), "ldlat=4,mem-loads").config,
              ElementsAre(0x1cd, 4, 0, 0, 0));
}

TEST_F(SkylakeEvent, RawCodesHaveSeveralSpellings) {
  for (const char* text : {"r8001cd", "r0x8001CD", "cpu/r1cd,inv/", "cpu/config=0x8001cd/",
                           "cpu/event=205,umask=1,inv/"}) {
    EXPECT_EQ(one(text).encoding.config[0], 0x8001cdU) << text;
    EXPECT_EQ(one(text).origin, Origin::kRaw);
  }
}

TEST_F(SkylakeEvent, GenericNamesHaveTheAbisNumbers) {
  const std::tuple<const char*, std::uint32_t, std::uint64_t> cases[] = {
      {"faults", 1, 2},          {"major-faults", 1, 6},
      {"software/cs/", 1, 3},    {"cycles", 0, 0},
      {"ref-cycles", 0, 9},      {"llc-load-misses", 3, 0x10002},
      {"dTLB-stores", 3, 0x103}, {"L1-dcache-prefetch-misses", 3, 0x10200}};
  for (const auto& [text, type, config] : cases) {
    EXPECT_EQ(one(text).encoding.type, type) << text;
    EXPECT_EQ(one(text).encoding.config[0], config) << text;
  }
  EXPECT_EQ(one("task-clock/period=1000/").encoding.period, 1000U);
  EXPECT_EQ(one("cpu/cycles,period=1,freq=99/").encoding.period, std::nullopt);
}

TEST_F(SkylakeEvent, TableEventsAreFoundInAnyCaseAndCanBeRefined) {
  const ResolvedEvent event = one("cpu/MEM_LOAD_RETIRED.L3_MISS,cmask=1,name=misses/u");
  EXPECT_EQ(event.origin, Origin::kTable);
  EXPECT_EQ(event.name, "misses");
  EXPECT_EQ(event.encoding.config[0], 0x10020d1U);
  EXPECT_TRUE(event.modifiers.user);
}

TEST_F(SkylakeEvent, ErrorsNameTheBadWordAndTheNearestGoodOne) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"cpu/mem-loads,ldlt=50/", "no term 'ldlt'", "did you mean 'ldlat'"},
      {"cpu/mem-load/", "no event or term 'mem-load'", "did you mean 'mem-loads'"},
      {"cpu/mem-loads,egde/", "no event or term 'egde'", "did you mean 'edge'"},
      {"cpu/zzzzzz=1/", "no term 'zzzzzz'", "its terms are "},
      {"page-fault", "no event 'page-fault'", "did you mean 'page-faults'"},
      {"mem_load_retired.l3miss", "no event", "'mem_load_retired.l3_miss'"},
      {"softwar/config=1/", "no PMU 'softwar'", "did you mean 'software'"},
      {"cpu_core/cycles/", "no PMU 'cpu_core'", "write cpu"},
      {"cpu/mem-loads,ldlat=65536/", "ldlat=65536 is too large", "at most 65535"},
      {"cpu/event=cd/", "'cd' in term 'event' is not a number", "after 0x"},
      {"cpu/config=0x10000000000000000/", "not a number", "64 bits"},
      {"cpu/mem-loads,ldlat/", "'ldlat' needs a value", "ldlat=NUMBER"},
      {"cpu/mem-loads,mem-stores/", "both events", "cpu/mem-loads/,cpu/mem-stores/"},
      {"mem-stores/mem-loads/", "no term 'mem-loads'", "its terms are "},
      {"topdown-retiring", "no event 'topdown-retiring'", "list-events"},
  };
  for (const auto& [text, cause, remedy] : cases) {
    EXPECT_THAT(error_resolving(catalog, text), AllOf(HasSubstr(cause), HasSubstr(remedy)));
  }
}

TEST(ResolvedEvent, AnOpenParameterMustBeGiven) {
  MachineTree tree("skylake");
  tree.write("@cpu/events/masked", "event=1,umask=?").write("@cpu/format/late", "config3:0-3");
  const Catalog catalog(tree.paths());
  EXPECT_THAT(error_resolving(catalog, "masked"), HasSubstr("needs a value for umask"));
  abi::EventAttr attr;
  resolve_text(catalog, "cpu/masked,umask=2,late=5/")[0].encoding.apply_to(attr);
  EXPECT_EQ(attr.config, 0x201U);
  EXPECT_EQ(attr.config3, 5U);
  EXPECT_EQ(attr.size, 136U);
}

TEST(ResolvedEvent, EachKindOfCoreGetsItsOwnCodeAndName) {
  const MachineTree tree("alder-lake");
  const Catalog catalog(tree.paths());
  const auto loads = resolve_text(catalog, "mem-loads:pp");
  ASSERT_EQ(loads.size(), 2U);
  EXPECT_EQ(loads[0].name, "cpu_atom/mem-loads/pp");
  EXPECT_EQ(loads[0].encoding.config[0], 0x5d0U);
  EXPECT_EQ(loads[0].cpus, catalog.find("cpu_atom")->cpus);
  EXPECT_EQ(loads[1].encoding.config[0], 0x1cdU);

  const ResolvedEvent misses = resolve_text(catalog, "LLC-load-misses").at(0);
  EXPECT_EQ(misses.encoding.config[0], std::uint64_t{misses.pmu->type} << 32 | 0x10002);
  EXPECT_EQ(resolve_text(catalog, "mem_load_retired.l3_miss").size(), 1U);
  EXPECT_THAT(error_resolving(catalog, "cpu/mem-loads/"), HasSubstr("cpu_atom or cpu_core"));
}

TEST(ResolvedEvent, AFamilyOfSystemPmusMeansEveryInstance) {
  MachineTree tree("skylake");
  for (const std::string pmu : {"@uncore_imc_0", "@uncore_imc_1", "@uncore_imc_free_running_0"}) {
    tree.write(pmu + "/type", "20").write(pmu + "/cpumask", "2");
  }
  const Catalog catalog(tree.paths());
  EXPECT_EQ(resolve_text(catalog, "uncore_imc/config=1/").size(), 2U);
  EXPECT_EQ(resolve_text(catalog, "imc/config=1/").size(), 2U);
  EXPECT_THAT(resolve_text(catalog, "uncore_imc_1/config=1/").at(0).cpus, ElementsAre(2));
}

TEST(ResolvedEvent, AnAliasWinsOverARawCodeOfTheSameSpelling) {
  const MachineTree tree("soc/imx8mm");
  const Catalog catalog(tree.paths());
  EXPECT_EQ(resolve_text(catalog, "read").at(0).encoding.config[0], 0x35U);
  EXPECT_EQ(resolve_text(catalog, "cycles").at(0).pmu->name, "armv8_cortex_a53");
}

TEST(ResolvedEvent, ATableDoesNotOverruleSysfs) {
  MachineTree tree("neoverse-n1");
  tree.remove("@armv8_pmuv3_0/events/dtlb_walk");
  const Catalog catalog(tree.paths());
  EXPECT_THAT(error_resolving(catalog, "dtlb_walk"), HasSubstr("sysfs does not list it"));
  // Sysfs never lists an implementation's own events, so there the table is all there is.
  EXPECT_EQ(resolve_text(catalog, "mem_access_rd").at(0).encoding.config[0], 0x66U);
}

TEST(ResolvedEvent, AMachineWithoutACorePmuSaysSo) {
  const MachineTree tree("guest-without-pmu");
  const Catalog catalog(tree.paths());
  EXPECT_EQ(resolve_text(catalog, "cycles").at(0).pmu, nullptr);
  EXPECT_EQ(resolve_text(catalog, "r1cd").at(0).encoding.type, abi::kTypeRaw);
  EXPECT_THAT(error_resolving(catalog, "cpu/mem-loads/"), HasSubstr("no core PMU"));
  EXPECT_THAT(error_resolving(catalog, "mem_inst_retired.all_loads"), HasSubstr("no core PMU"));
}

}  // namespace
}  // namespace memprof::pmu
