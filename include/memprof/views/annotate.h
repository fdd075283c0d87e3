#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "memprof/access/wait.h"
#include "memprof/table/table.h"
#include "memprof/views/view.h"

// Functions line by line, with what each line and instruction costs.
namespace memprof::views {

enum class Listing : std::uint8_t {
  kSource,        // lines, with their sampled instructions
  kBoth,          // and with the instructions around those
  kInstructions,  // in the order of their addresses, under one line that has no file
};

struct AnnotateOptions {
  std::vector<std::string> functions;  // as the user typed them; none for the costliest
  std::uint64_t most_functions = 5;
  Listing listing = Listing::kSource;
  // A line or instruction with less of its function's cost is folded, unless it is near one that
  // has more. At zero, every sampled one is kept.
  double least_percent = 1;
  bool folds = true;
  bool reads_source = true;
  std::vector<std::string> source_dirs;
};

struct CodeCost {
  access::WaitSum wait;
  std::uint64_t amount = 0;   // in the profile's Measure
  std::uint64_t samples = 0;  // of accesses
  std::uint64_t weight = 0;   // the sum of their latencies

  void add(const CodeCost& other);
  bool is_sampled() const { return samples != 0 || wait.cpu_ns != 0; }
};

// The cells are those of the sort keys `object` and `field`.
struct DataCost {
  table::Cell object;
  table::Cell field;
  std::uint64_t amount = 0;
  std::uint64_t samples = 0;
};

struct AnnotatedInstruction {
  std::uint64_t address = 0;  // as objdump shows it
  std::string text;           // empty if there is no code to read
  std::string name;           // as the sort key `insn` has it, if it was sampled
  std::uint32_t line = 0;
  CodeCost cost;
  std::vector<DataCost> data;  // costliest first
  // Most of its cost is from timer ticks that could not be traced to the instruction before.
  bool has_cost_of_last = false;
  std::uint64_t folded = 0;  // if not zero, this is the sum of that many cold instructions
};

// Inlined code belongs to its innermost line that is not a system's or a standard library's.
struct AnnotatedLine {
  std::string file;  // with its folders; empty for the code that has no line
  std::uint32_t number = 0;
  std::optional<std::string> text;  // untrusted bytes; nothing if the source is not at hand
  std::string inlined;              // the function that it is in, if that was inlined here
  CodeCost cost;
  std::vector<DataCost> data;  // costliest first
  std::vector<AnnotatedInstruction> instructions;
  std::uint64_t folded = 0;  // if not zero, this is the sum of that many cold lines from `number`
};

struct AnnotatedFile {
  std::string read_from;                // the path that gave its text; empty if none did
  std::optional<table::Caveat> caveat;  // if it is missing, newer or was found elsewhere
};

struct AnnotatedFunction {
  table::Cell sym;
  table::Cell dso;
  CodeCost cost;                               // the sum of the lines'
  std::vector<AnnotatedLine> lines;            // file by file, the costliest first
  std::map<std::string, AnnotatedFile> files;  // by each line's
};

struct Annotation {
  CodeCost all;  // of every sample that passes the filter; only `wait` and `amount` are set
  std::vector<AnnotatedFunction> functions;  // costliest first
  std::uint64_t functions_left_out = 0;
};

// It takes two passes. The query's run() throws Error if a typed function has no sample.
void collect_annotation(Query& query, const AnnotateOptions& options,
                        const std::function<void(Annotation)>& then);

enum class AnnotationForm : std::uint8_t {
  kForPeople,
  kNested,  // lines and their instructions, for JSON
  kFlat,    // a row for each line, or unless the listing is kSource for each instruction, for CSV
};

// A table for each function, which for people is one for each of its files. It owns its rows.
table::Document make_annotation(Query& query, const AnnotateOptions& options, AnnotationForm form);

}  // namespace memprof::views
