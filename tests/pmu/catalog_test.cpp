#include "memprof/pmu/catalog.h"

#include <gmock/gmock.h>

#include "machines/machines.h"

namespace memprof::pmu {
namespace {

using test::MachineTree;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

TEST(TermFormat, SpreadsAValueOverSplitRanges) {
  const TermFormat format = *parse_format("config:0-7,32-35");
  EXPECT_EQ(format.spread(0x1c0), 0x1000000c0U);
  EXPECT_EQ(format.max_value(), 0xfffU);
  EXPECT_EQ(parse_format("config3:0-63")->word, 3U);
  EXPECT_EQ(parse_format("config3:0-63")->max_value(), ~std::uint64_t{0});
  EXPECT_EQ(parse_format("config2:3-3")->mask, 8U);
}

TEST(TermFormat, RefusesWhatIsNoBitRange) {
  for (const char* text :
       {"", "config", "config:", "config:64", "config:7-0", "config9:1", "x:1"}) {
    EXPECT_FALSE(parse_format(text)) << text;
  }
}

TEST(Catalog, ReadsAllThatSysfsSaysOfAPmu) {
  MachineTree tree("skylake");
  tree.write("@imc_0/type", "17\n")
      .write("@imc_0/alias", "uncore_type_6_0\n")
      .write("@imc_0/identifier", "0x30\n")
      .write("@imc_0/cpumask", "0,2,64\n")
      .write("@imc_0/caps/filter", "0x10\n")
      .write("@imc_0/events/reads", "event=0x04\n")
      .write("@imc_0/events/reads.scale", "6.103515625e-5\n")
      .write("@imc_0/events/reads.unit", "MiB\n")
      .write("@imc_0/events/reads.per-pkg", "1\n")
      .write("@imc_0/events/reads.snapshot", "1\n");
  const Catalog catalog(tree.paths());
  const Pmu* imc = catalog.find("uncore_type_6_0");
  ASSERT_NE(imc, nullptr);
  EXPECT_EQ(imc, catalog.find("imc_0"));
  EXPECT_EQ(imc->type, 17U);
  EXPECT_EQ(imc->identifier, "0x30");
  EXPECT_TRUE(imc->is_system());
  EXPECT_THAT(imc->cpus, ElementsAre(0, 2));  // 64 is offline
  EXPECT_EQ(imc->cap_number("filter"), 16U);
  ASSERT_EQ(imc->aliases.size(), 1U);
  const Alias& reads = *imc->find_alias("READS");
  EXPECT_EQ(reads.scale, 1.0 / 16384);
  EXPECT_EQ(reads.unit, "MiB");
  EXPECT_TRUE(reads.per_package && reads.snapshot);
  EXPECT_EQ(catalog.types_by_name().at("imc_0"), 17U);
}

TEST(Catalog, TellsCoresFromSystemPmusAndSpe) {
  const MachineTree tree("two-spe");
  const Catalog catalog(tree.paths());
  EXPECT_EQ(catalog.core_pmus().size(), 3U);
  ASSERT_EQ(catalog.instances_of("arm_spe").size(), 2U);
  for (const Pmu* pmu : catalog.all()) {
    EXPECT_FALSE(pmu->is_system()) << pmu->name;
  }
  EXPECT_EQ(catalog.find("../devices/arm_spe_0"), nullptr);
}

TEST(Catalog, PassesOverMalformedFilesAndSaysSo) {
  MachineTree tree("skylake");
  tree.write("@cpu/format/odd", "config:70")
      .write("@cpu/events/instructions.scale", "1,5")
      .write("@cpu/events/blank", "\n")
      .write("@untyped/type", "four");
  const Catalog catalog(tree.paths());
  EXPECT_EQ(catalog.find("untyped"), nullptr);
  EXPECT_EQ(catalog.find("cpu")->find_alias("instructions"), nullptr);
  EXPECT_THAT(catalog.find("cpu")->problems,
              UnorderedElementsAre(HasSubstr("format/odd"), HasSubstr("instructions.scale"),
                                   HasSubstr("blank is empty")));
}

TEST(Catalog, InstancesAreNumberedAndNotMerelyPrefixed) {
  EXPECT_TRUE(is_instance_of("imx8_ddr0", "imx8_ddr"));
  EXPECT_TRUE(is_instance_of("uncore_imc", "uncore_imc"));
  EXPECT_TRUE(is_instance_of("ali_drw_23a00", "ali_drw"));
  EXPECT_TRUE(is_instance_of("hisi_sccl3_ddrc1", "hisi_sccl,ddrc"));
  EXPECT_FALSE(is_instance_of("uncore_imc_free_running_0", "uncore_imc"));
  EXPECT_FALSE(is_instance_of("amd_df", "amd"));
  EXPECT_FALSE(is_instance_of("hisi_sccl3_hha1", "hisi_sccl,ddrc"));
  EXPECT_FALSE(is_instance_of("cpu", ""));
}

}  // namespace
}  // namespace memprof::pmu
