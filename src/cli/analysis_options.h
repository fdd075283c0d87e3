#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "memprof/access/attribution.h"
#include "memprof/cli/command.h"
#include "memprof/query/filter.h"
#include "output.h"

namespace memprof::cli {

// A command with two recordings takes them as operands, and always uses the kept binaries.
enum class Recordings : std::uint8_t { kOne, kTwo };

// What every command that reads a recording takes. The options write to this object.
struct AnalysisOptions {
  std::string input = "perf.data";
  query::Filter filter;
  std::optional<std::uint64_t> limit;
  std::optional<unsigned> jobs;
  symbols::SearchPaths search_paths;
  std::vector<std::string> source_dirs;
  std::shared_ptr<access::BinaryCache> binaries;  // for a command that opens many recordings
  Output output;

  // `own` are the command's, which --help lists right after -i.
  std::vector<Option> options(std::vector<Option> own, Recordings recordings = Recordings::kOne);
  Option limit_option(std::string help);
  Option source_dir_option();

  // Throws Error for a path that cannot be what its option needs.
  void check_paths() const;
  unsigned workers() const;
  // Not known for a pipe.
  std::optional<symbols::FileTime> recording_modified() const;
  access::SymbolSearch symbol_search(const Context& context) const;
};

// -s and --sort. Its help is `purpose` and a list of the keys.
Option sort_option(std::string_view purpose, query::SortKeys& keys);

}  // namespace memprof::cli
