#pragma once

#include <string_view>

#include "fake_kernel/fake_kernel.h"
#include "memprof/backend/choice.h"

namespace memprof::test {

// A machine of tests/machines with its fake kernel.
struct PlannedMachine {
  explicit PlannedMachine(std::string_view name, User user = User::kRoot) : tree(name, user) {}

  backend::EventPlan plan(const backend::Request& request) const {
    return backend::choose_backend(machine, request).plan;
  }

  MachineTree tree;
  FakeKernel kernel{tree};
  backend::Machine machine = backend::read_machine(tree.paths());
};

}  // namespace memprof::test
