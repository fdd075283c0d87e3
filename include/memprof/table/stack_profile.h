#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "memprof/table/table.h"

// Samples summed by call stack, for the formats that other tools read.
namespace memprof::table {

// Where the code of one binary was in memory.
struct BinaryMapping {
  std::string path;
  std::string build_id;  // in hexadecimal; may be empty
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t file_offset = 0;  // of `start`
};

struct SourceLine {
  std::string function;
  std::string file;        // may be empty
  std::uint32_t line = 0;  // 0 if not known
};

struct CodeLocation {
  std::optional<std::uint32_t> mapping;
  std::uint64_t address = 0;  // for a caller, an address inside the call instruction
  // The function at the address, then each that it is inlined into. There is at least one.
  std::vector<SourceLine> lines;
  // No function is known here, and the one line only says where this is: "in libz.so.1".
  bool is_nameless = false;
};

// What is summed, and in what: "latency" in "cycles".
struct SampleType {
  std::string name;
  std::string unit;
  std::string sentence;  // for a format that has no place for the other two
};

struct Label {
  std::string name;
  std::string unknown_text;  // for a format that cannot leave a label off
  std::function<Cell(std::uint64_t code)> cell_of;
  bool repeats = false;  // as in a CodedColumn
};

struct Stack {
  std::uint32_t event = 0;
  std::vector<std::uint32_t> locations;  // the sampled one first, then its callers
  std::vector<std::uint64_t> labels;     // a code for each of the profile's
  std::vector<std::uint64_t> values;     // one for each measure
};

struct StackProfile {
  std::vector<std::string> events;
  std::vector<SampleType> measures;
  std::size_t chosen_measure = 0;
  std::vector<Label> labels;
  // Where labels are shown as frames, this many stand above the stack and the others below it.
  std::size_t outer_labels = 0;

  std::vector<BinaryMapping> mappings;  // the main program first
  std::vector<CodeLocation> locations;
  // Stacks are made as they are written, since there may be millions.
  std::size_t stack_count = 0;
  std::function<void(std::size_t index, Stack& stack)> fill_stack;

  std::uint64_t duration_ns = 0;          // from the first sample to the last
  std::optional<std::uint64_t> start_ns;  // since 1970
  std::vector<std::string> method;        // sentences: what was sampled, and how
  std::vector<std::string> caveats;       // and how far to trust it
};

}  // namespace memprof::table
