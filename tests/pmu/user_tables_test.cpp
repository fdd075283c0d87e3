#include <gmock/gmock.h>

#include "machines/machines.h"
#include "resolving.h"

namespace memprof::pmu {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class UserTables : public testing::Test {
 protected:
  Catalog catalog() const {
    Catalog catalog(tree.paths());
    catalog.tables().add_folder(folder.path());
    return catalog;
  }
  Encoding encoding(std::string_view name) const {
    return resolve_text(catalog(), name).at(0).encoding;
  }
  std::string error(std::string_view name = "mine") const {
    return error_of([&] { encoding(name); });
  }
  void write_mine(const std::string& file, const std::string& fields) const {
    folder.write(file, R"([{"EventName": "Mine", )" + fields + "}]");
  }

  test::MachineTree tree{"skylake"};  // GenuineIntel-6-55
  test::TempDir folder;
};

TEST_F(UserTables, FieldsBecomeTerms) {
  write_mine("a.json", R"("EventCode": "0xB7, 0xBB", "UMask": "0x1", "CounterMask": "10",
      "Invert": "1", "EdgeDetect": "0", "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x3FBC000001",
      "SampleAfterValue": "100003", "ScaleUnit": "6.4e1Bytes", "PerPkg": "1",
      "BriefDescription": "Some words")");
  const Catalog machine = catalog();
  const ResolvedEvent event = resolve_text(machine, "mine").at(0);
  EXPECT_THAT(event.encoding.config, ElementsAre(0x0a8001b7, 0x3fbc000001, 0, 0, 0));
  EXPECT_EQ(event.encoding.period, std::nullopt);
  EXPECT_EQ(event.alias.scale, 64);
  EXPECT_EQ(event.alias.unit, "Bytes");
  EXPECT_TRUE(event.alias.per_package);
  EXPECT_EQ(event.alias.description, "Some words");
  EXPECT_EQ(event.alias.source, folder / "a.json");
}

TEST_F(UserTables, ReadTheSameHoweverTheyWereSaved) {
  const std::string mapfiles[] = {
      "Family-model,Version,Filename,EventType\nGenuineIntel-6-55,v1,skx,core\n",
      "\xef\xbb\xbfGenuineIntel-6-5[5E],,skx/,core\r\n",
      "# old\r\r,,,\r\"genuineintel-6-5{1,2}\", \"v1\", \"skx\", \"core\""};
  const std::string tables[] = {
      R"([{"EventName": "mine", "EventCode": "0xd1", "UMask": "0x2a"}])",
      "\xef\xbb\xbf[\r\n{\"EventName\": \"MINE\", \"EventCode\": \"0XD1\", \"UMask\": "
      "\"0x2A\"}]\r\n",
      R"([{"EventName": " mine", "EventCode": 209, "UMask": "42 ", "Invert": "", "Unit": null}])"};
  for (const std::string& mapfile : mapfiles) {
    for (const std::string& table : tables) {
      folder.write("x86/mapfile.csv", mapfile);
      folder.write("x86/skx/cache.json", table);
      EXPECT_EQ(encoding("mine").config[0], 0x2ad1U) << mapfile << table;
    }
  }
}

TEST_F(UserTables, TheFirstRowThatMatchesTheWholeIdIsUsed) {
  tree.write("proc/cpuinfo", "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 85\nstepping: 11\n");
  folder.write("mapfile.csv",
               "GenuineIntel-6-5,v1,wrong,core\nGenuineIntel-6-55-[0-4],v1,wrong,core\n"
               "GenuineIntel-6-55-[5-9A-F],v1,right,core\nGenuineIntel-6-55,v1,wrong,core\n");
  write_mine("wrong/a.json", R"("EventCode": "1")");
  write_mine("right/a.json", R"("EventCode": "2")");
  EXPECT_EQ(encoding("mine").config[0], 2U);
}

TEST_F(UserTables, AnArmRowCoversItsRevisionAndLaterOnes) {
  tree.remove("proc").write("sys/devices/system/cpu/cpu0/regs/identification/midr_el1",
                            "0x413fd0c1");
  folder.write("mapfile.csv",
               "0x00000000413fd0c2,v1,wrong,core\n0x00000000410fd0b0,v1,wrong,core\n"
               "0x00000000412FD0C5,v1,right,core\n");
  folder.write("common.json",
               R"([{"EventName": "MINE", "EventCode": "0x66"}, {"MetricName": "ipc"}])");
  folder.write("right/a.json", R"([{"ArchStdEvent": "Mine"}, {"ArchStdEvent": "IPC"}])");
  EXPECT_EQ(encoding("mine").config[0], 0x66U);
}

TEST_F(UserTables, HideBuiltInEventsOfTheSameNameAndLeaveTheRest) {
  folder.write("a.json", R"([{"EventName": "mem_load_retired.l2_hit", "EventCode": "7"},
      {"MetricName": "ipc", "MetricExpr": "a / b"}, {"Unit": "core", "CountersNumGeneric": "4"}])");
  folder.write("metricgroups.json", "{}");
  folder.write("._a.json", "\0\5"s);
  EXPECT_EQ(encoding("mem_load_retired.l2_hit").config[0], 7U);
  EXPECT_EQ(encoding("mem_load_retired.l3_hit").config[0], 0x4d1U);
}

TEST_F(UserTables, AUnitNamesTheFamilyOfPmus) {
  for (const std::string pmu : {"@uncore_cbox_0", "@uncore_cbox_1", "@uncore_imc_0"}) {
    tree.write(pmu + "/type", "20").write(pmu + "/cpumask", "0");
  }
  write_mine("a.json", R"("ConfigCode": "0x34", "Unit": "CBO")");
  EXPECT_EQ(resolve_text(catalog(), "mine").size(), 2U);
  write_mine("a.json", R"("ConfigCode": "0x34", "Unit": "iMC")");
  EXPECT_EQ(resolve_text(catalog(), "mine").size(), 1U);
}

TEST_F(UserTables, CannotVouchForHardwareThatSysfsDoesNotList) {
  write_mine("a.json", R"("EventCode": "0x00", "UMask": "0x80")");
  EXPECT_THAT(error(), HasSubstr("slots, which sysfs does not list"));
  write_mine("a.json",
             R"("EventCode": "0xcd", "UMask": "1", "MSRIndex": "0x3F6", "MSRValue": "8")");
  EXPECT_EQ(encoding("mine").config[1], 8U);
  tree.remove("@cpu/events/mem-loads");
  EXPECT_THAT(error(), HasSubstr("mem-loads, which sysfs does not list"));
}

TEST_F(UserTables, ABrokenEntryIsNamedWithItsFile) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"EventName": "Bad", "EventCode": "d1"})",
       "entry 2 (Bad): EventCode 'd1' is not a number"},
      {R"({"EventName": "Bad", "EventCod": "1"})", "entry 2 (Bad): it has no EventCode"},
      {R"({"EventName": "Bad", "EventCode": -1})", "entry 2 (Bad): EventCode '-1'"},
      {R"({"EventName": "Bad", "EventCode": [1]})", "entry 2 (Bad): EventCode is a list"},
      {R"({"EventName": "Bad", "EventCode": 1, "ScaleUnit": "MiB"})", "entry 2 (Bad): ScaleUnit"},
      {R"({"EventName": "Bad", "EventCode": 1, "Compat": "(8MM"})", "entry 2 (Bad): Compat"},
      {R"({"EventName": "Bad", "EventCode": 1, "Compat": "a{999}{999}{999}"})", "usable pattern"},
      {R"({"EventName": "a/b", "EventCode": "1"})", "entry 2 (a/b): it has no EventName"},
      {R"({"EventCode": "1"})", "entry 2: it has no EventName"},
      {R"({"ArchStdEvent": "Gone"})", "entry 2 (Gone): no file beside the mapfile"},
      {"7", "entry 2: it is not an object"},
      {"\n{]", "not valid JSON: parse error at line 2"},
  };
  for (const auto& [entry, message] : cases) {
    folder.write("a.json", R"([{"EventName": "mine", "EventCode": "1"}, )"s + entry + "]");
    EXPECT_THAT(error(), AllOf(HasSubstr(folder / "a.json"), HasSubstr(message)));
  }
}

TEST_F(UserTables, ABrokenFileOrFolderIsNamed) {
  EXPECT_THAT(error(), HasSubstr("holds no event tables"));
  folder.write("a.json", "\xff\xfe[\0]\0"s);
  EXPECT_THAT(error(), HasSubstr("a.json is UTF-16"));
  folder.write("a.json", "{}");
  EXPECT_THAT(error(), HasSubstr("a.json is not a list"));
  folder.write("a.json", std::string(20'000, '[') + std::string(20'000, ']'));
  EXPECT_THAT(error(), HasSubstr("entry 1: it is not an object"));

  folder.write("a.json", "[]");
  folder.write("mapfile.csv", "# comment\r\nGenuineIntel-6-55;v1;skx;core\r\n");
  EXPECT_THAT(error(), HasSubstr("mapfile.csv, line 2: the row names no folder"));
  folder.write("mapfile.csv", "GenuineIntel-6-(55,v1,skx,core\n");
  EXPECT_THAT(error(), HasSubstr("line 1: 'GenuineIntel-6-(55' is not a usable pattern"));
  folder.write("mapfile.csv", "GenuineIntel-6-55,v1,../skx,core\n");
  EXPECT_THAT(error(), HasSubstr("to '../skx', which holds no events"));
}

TEST_F(UserTables, AreNotReadForAnEventThatSysfsOrTheAbiNames) {
  folder.write("a.json", "broken");
  EXPECT_EQ(error("cpu/mem-loads,ldlat=9/") + error("mem-stores") + error("task-clock") +
                error("cycles") + error("cpu/event=1/"),
            "");
  EXPECT_THAT(error(), HasSubstr("not valid JSON"));
}

}  // namespace
}  // namespace memprof::pmu
