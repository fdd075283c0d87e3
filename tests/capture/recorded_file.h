#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memprof/abi/task_records.h"
#include "memprof/perfdata/features.h"
#include "memprof/perfdata/notes.h"

namespace memprof::test {

// Everything in a small recording, in file order.
struct RecordedFile {
  explicit RecordedFile(const std::string& path);

  // Null if no mapping's path ends so.
  const abi::MmapRecord* code_of(std::string_view path_ending) const;
  std::size_t samples_within(std::uint64_t start, std::uint64_t size) const;

  std::vector<perfdata::Event> events;
  perfdata::Features features;
  perfdata::Notes notes;
  std::vector<abi::Sample> samples;  // without their call chains
  std::vector<std::vector<std::uint64_t>> call_chains;
  std::vector<abi::MmapRecord> mappings;
  std::vector<abi::CommRecord> names;
  std::uint64_t lost = 0;
  std::vector<std::string> warnings;
};

}  // namespace memprof::test
