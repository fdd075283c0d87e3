#include <gmock/gmock.h>

#include "machines/machines.h"
#include "resolving.h"

namespace memprof::pmu {
namespace {

using test::MachineTree;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr const char* kIdentifierFile = "@imx8_ddr0/identifier";
constexpr const char* kSocIdFile = "sys/devices/soc0/soc_id";
constexpr const char* kCompatibleFile = "sys/firmware/devicetree/base/compatible";

std::string board_and_soc(const std::string& soc) {
  return "fsl," + soc + "-evk" + '\0' + "fsl," + soc + '\0';
}

// The name and AXI id of each alias for the VPU's reads.
std::vector<std::pair<std::string, std::uint64_t>> vpu_reads(const MachineTree& tree) {
  const Catalog catalog(tree.paths());
  std::vector<std::pair<std::string, std::uint64_t>> found;
  for (const TableEvent* entry : catalog.tables().events_on(*catalog.find("imx8_ddr0"))) {
    if (entry->alias.name.ends_with("vpu_read")) {
      const Encoding encoding = resolve_text(catalog, entry->alias.name).at(0).encoding;
      EXPECT_EQ(encoding.config[0], 0x41U);
      found.emplace_back(entry->alias.name, encoding.config[1]);
    }
  }
  return found;
}

struct Soc {
  std::string id;
  std::string name;
  std::uint64_t vpu;
};

class SocTable : public testing::TestWithParam<Soc> {
 protected:
  void expect_only_its_own_vpu() const {
    EXPECT_THAT(vpu_reads(tree), ElementsAre(Pair(soc.name + "_ddr.vpu_read", soc.vpu)));
  }

  const Soc& soc = GetParam();
  MachineTree tree{"soc/imx8m"};
};

INSTANTIATE_TEST_SUITE_P(Imx, SocTable,
                         testing::Values(Soc{"i.MX8MM", "imx8mm", 0x08},
                                         Soc{"i.MX8MN", "imx8mn", 0x12}),
                         [](const auto& test) { return test.param.name; });

TEST_P(SocTable, IsFoundByThePmusIdentifier) {
  tree.write(kIdentifierFile, soc.id + "\n");
  expect_only_its_own_vpu();
  tree.write(kSocIdFile, "i.MX8MQ\n");
  expect_only_its_own_vpu();
}

TEST_P(SocTable, IsFoundByTheSocIdWithNoIdentifier) {
  tree.write(kSocIdFile, soc.id + "\n");
  expect_only_its_own_vpu();
}

TEST_P(SocTable, IsFoundByTheDeviceTreeWithNoIdentifier) {
  tree.write(kSocIdFile, "jep106:0015:0000\n").write(kCompatibleFile, board_and_soc(soc.name));
  expect_only_its_own_vpu();
}

TEST_P(SocTable, IsFoundPastAnIdentifierThatBothShare) {
  tree.write(kIdentifierFile, "i.MX8M\n").write(kCompatibleFile, board_and_soc(soc.name));
  expect_only_its_own_vpu();
  tree.remove(kCompatibleFile).write(kSocIdFile, soc.id + "\n");
  expect_only_its_own_vpu();
}

TEST_P(SocTable, NeedsNoCpuId) {
  tree.remove("sys/devices/system").write(kIdentifierFile, soc.id);
  expect_only_its_own_vpu();
}

TEST(SocTables, AnUnknownSocGetsNoVpuAlias) {
  MachineTree tree("soc/imx8m");
  EXPECT_THAT(vpu_reads(tree), IsEmpty());
  tree.write(kIdentifierFile, "i.MX8MMX\n")
      .write(kSocIdFile, "i.MX8M\n")
      .write(kCompatibleFile, board_and_soc("imx8mm2") + "fsl,imx8mm-evk");
  EXPECT_THAT(vpu_reads(tree), IsEmpty());
}

TEST(SocTables, TheOtherSocsAliasIsUnknown) {
  const MachineTree tree("soc/imx8mn");
  EXPECT_THAT(error_resolving(Catalog(tree.paths()), "imx8mm_ddr.vpu_read"),
              testing::HasSubstr("did you mean 'imx8mn_ddr.vpu_read'"));
}

}  // namespace
}  // namespace memprof::pmu
