#include "plans.h"

namespace memprof::backend {
namespace {

TEST(PowerPlan, LoadsAndStoresAreSeparateEventsThatTakeTurns) {
  const EventPlan plan = plan_on(MachineTree("power9"));
  EXPECT_EQ(plan.backend, "power");
  ASSERT_THAT(outline(plan), ElementsAre("cpu 0x34340401e0 0x0 0x0 cpus=0-3",
                                         "cpu 0x343c0401e0 0x0 0x0 cpus=0-3"));
  EXPECT_EQ(plan.events[1].direction, AccessTypes::kStores);
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("take turns")));
}

TEST(PowerPlan, Power10HasItsOwnCodesAndNoThreshold) {
  const MachineTree tree("power10");
  const EventPlan loads = plan_on(tree, {.types = AccessTypes::kLoads, .ldlat_cycles = 50});
  EXPECT_THAT(outline(loads), ElementsAre("cpu 0x35340401e0 0x0 0x0 cpus=0-3"));
  EXPECT_EQ(loads.ldlat_cycles, std::nullopt);
  EXPECT_THAT(loads.notes, ElementsAre(HasSubstr("--ldlat has no effect")));
  EXPECT_THAT(outline(plan_on(tree, {.types = AccessTypes::kStores})),
              ElementsAre("cpu 0x353c0401e0 0x0 0x0 cpus=0-3"));
}

TEST(PowerPlan, Power8HasNoBackendAndIsToldWhy) {
  const MachineTree tree("power8");
  EXPECT_THAT(error_on(tree, {}), HasSubstr("POWER9 or later"));
  EXPECT_THAT(error_on(tree, {.backend = "timer"}), HasSubstr("x86-64 and arm64"));
}

}  // namespace
}  // namespace memprof::backend
