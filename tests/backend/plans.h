#pragma once

#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "machines/machines.h"
#include "memprof/backend/choice.h"

namespace memprof::backend {

using abi::AccessTypes;
using test::MachineTree;
using test::User;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// From the tree's files alone.
Choice choice_on(const MachineTree& tree, const Request& request = {});
EventPlan plan_on(const MachineTree& tree, const Request& request = {});

// "STATUS: CAUSE; REMEDY" of the Error that the choice throws, or "no error".
std::string error_on(const MachineTree& tree, const Request& request);

// A line for each event but hardware's clock ticks: "cpu 0x1cd 0x1e 0x0 precise=2 cpus=0-3
// leader=0".
std::vector<std::string> outline(const EventPlan& plan);
inline constexpr const char* kTrackerOutline = "software 0x9 0x0 0x0 cpus=0-3";

}  // namespace memprof::backend
