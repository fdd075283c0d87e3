#pragma once

#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <nlohmann/json_fwd.hpp>

#include "support/memprof.h"
#include "support/recording_builder.h"

namespace memprof::test {

using Rows = std::vector<std::string>;

// Runs memprof in this process, with no terminal.
Outcome run_here(const std::vector<std::string>& arguments);

// Some members of each object, joined by '|': "L1 hit|3". A null is its hint, or else "null".
Rows members_of(const nlohmann::json& objects, std::string_view names);

// At most 25 lines of 80 columns.
testing::AssertionResult fits_one_screen(const std::string& text);

// Reports on a scenario that a test builds.
class Reporting : public testing::Test {
 protected:
  static constexpr std::uint32_t kPid = 100;

  // `options` are apart by spaces.
  Outcome run(const std::string& command, std::string_view options);
  std::string text(std::string_view options) { return run("report", options).out; }
  nlohmann::json json(std::string_view options);
  // Of the first table.
  Rows rows(std::string_view options, std::string_view names);

  // Adds samples of the first event. A sample with no pid is kPid's, and one with no time is late.
  void add(abi::Sample sample, int copies = 1, std::size_t event = 0);

  TempDir folder;
  RecordingBuilder builder;
};

}  // namespace memprof::test
