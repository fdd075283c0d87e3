#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fake_kernel/fake_kernel.h"
#include "machines/machines.h"
#include "support/run_program.h"

namespace memprof::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

using Accesses = std::vector<FakeAccess>;
// Samples by the values of the sort keys, joined by "|". A value that is not known is "null".
using SampleCounts = std::map<std::string, std::uint64_t>;

// `count` times `access`, after `before`.
Accesses repeated(std::size_t count, const FakeAccess& access, Accesses before = {});

// The value at a JSON pointer such as "/counts/lost": a string as it is, the rest as JSON has it.
std::string json_at(const std::string& document, const std::string& pointer);

// One machine, and one recording on it.
class Simulation {
 public:
  explicit Simulation(std::string_view machine, User user = User::kRoot,
                      std::string_view release = "")
      : tree(machine, user, release) {}

  // Change it before the first use of kernel().
  MachineTree tree;
  FakeKernel& kernel();
  std::string file() const { return folder_ / "perf.data"; }

  Outcome run(const std::vector<std::string>& arguments);
  // Records a command that lasts until the kernel has played `accesses`, and any earlier bursts.
  Outcome record(const std::vector<std::string>& options, Accesses accesses = {});
  // The same for any command of memprof's that runs a program.
  Outcome run_on_program(std::vector<std::string> arguments, Accesses accesses);
  // The report's JSON.
  std::string report(const std::string& keys, std::vector<std::string> options = {});
  // Over all of the report's tables.
  SampleCounts counts(const std::string& keys, std::vector<std::string> options = {});

 private:
  TempDir folder_;
  std::optional<FakeKernel> kernel_;
};

}  // namespace memprof::test
