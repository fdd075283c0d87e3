#pragma once

#include <map>
#include <set>
#include <string>

#include "end_to_end/probe_fixture.h"

namespace memprof::test {

inline std::string agent_program(const std::string& name) {
  return binary_dir() / "tests/agent/programs" / name;
}

inline std::string agent_library() { return binary_dir() / "lib/memprof/libmemprof-agent.so"; }

class Agent : public RecordProbe {
 protected:
  // The status with which `habits` says that the machine lacks something.
  static constexpr int kSkipped = 77;

  Outcome probe_habit(const std::string& name, Words options = {}) const {
    options.insert(options.end(), {"-F", "max", "--", habits, name});
    return probe(options);
  }

  // By the last name that each thread had.
  static std::map<std::string, int> ticks_by_name(const RecordedFile& file) {
    std::map<std::uint32_t, std::string> names;
    for (const abi::CommRecord& record : file.names) {
      // Records of different CPUs are in no order, and only the programs' own names are asked for.
      if (record.name != "habits" && record.name != "sh") {
        names[record.tid] = record.name;
      }
    }
    std::map<std::string, int> counts;
    for (const abi::Sample& tick : ticks(file)) {
      ++counts[names[tick.tid]];
    }
    return counts;
  }

  // Each as "PROGRAM REASON".
  static std::multiset<std::string> unsampled(const RecordedFile& file) {
    std::multiset<std::string> found;
    for (const auto& process : perfdata::standing_entries(file.notes.probe.unsampled)) {
      found.insert(process.program + " " + process.reason);
    }
    return found;
  }

  std::string habits = agent_program("habits");
};

}  // namespace memprof::test
