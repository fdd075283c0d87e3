#pragma once

#include <vector>

#include "fake_kernel/fake_event.h"
#include "fake_kernel/fake_machine.h"

// What perf_event_open refuses. Each function gives a positive errno, or zero.
namespace memprof::test {

// The core's rules, in the core's order, with the driver's at their place among them.
int check_open(const FakeMachine& machine, const FakeEvents& events, const OpenCall& call);

// `group` holds the events that the new one would join, leader first.
int check_with_driver(const FakeMachine& machine, const pmu::Pmu& pmu, const OpenCall& call,
                      const std::vector<const FakeEvent*>& group);

}  // namespace memprof::test
