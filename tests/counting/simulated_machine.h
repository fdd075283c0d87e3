#pragma once

#include <map>
#include <string>
#include <vector>

#include "fake_kernel/fake_kernel.h"
#include "machines/machines.h"
#include "support/run_program.h"

namespace memprof::counting {

// An object of a JSON list, with strings as they are and every other value as JSON spells it.
using Fields = std::map<std::string, std::string>;

std::vector<Fields> json_list(const std::string& document, const std::string& key);
// The first object whose `key` has `value`. Throws if there is none.
Fields object_with(const std::vector<Fields>& objects, const std::string& key,
                   const std::string& value);

// Runs memprof in this process, as if on the machine of `tree`.
test::Outcome run_on(const test::MachineTree& tree, test::FakeKernel& kernel,
                     const std::vector<std::string>& arguments);

}  // namespace memprof::counting
