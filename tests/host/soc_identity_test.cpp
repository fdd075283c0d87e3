#include <gmock/gmock.h>

#include "memprof/host/cpu_identity.h"
#include "support/temp_dir.h"

namespace memprof::host {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

TEST(SocIdentity, FindsEachIdOnceWhateverItsNumber) {
  const test::TempDir dir;
  dir.write("sys/bus/soc/devices/soc0/soc_id", "jep106:0015:0000\n");
  dir.write("sys/bus/soc/devices/soc1/soc_id", "i.MX8MM\n");
  dir.write("sys/devices/soc1/soc_id", "i.MX8MM\n");
  EXPECT_THAT(read_soc_identity({dir.path()}).soc_ids, ElementsAre("jep106:0015:0000", "i.MX8MM"));
}

TEST(SocIdentity, SplitsTheDeviceTreesCompatibleList) {
  for (const char* file :
       {"sys/firmware/devicetree/base/compatible", "proc/device-tree/compatible"}) {
    const test::TempDir dir;
    dir.write(file, "fsl,imx8mn-evk\0fsl,imx8mn\0"sv);
    EXPECT_THAT(read_soc_identity({dir.path()}).compatible,
                ElementsAre("fsl,imx8mn-evk", "fsl,imx8mn"));
  }
}

}  // namespace
}  // namespace memprof::host
