#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <vector>

#include "machine_options.h"
#include "memprof/backend/machine.h"
#include "memprof/backend/request.h"
#include "memprof/capture/ring_sizes.h"
#include "memprof/cli/command.h"
#include "output.h"

namespace memprof::cli {

// What `memprof record` was asked for.
struct RecordOptions {
  backend::Request request;
  std::vector<std::string> command;
  // One that this recording will be compared with, so that the backend must suit it too.
  std::vector<std::string> other_command;
  std::vector<pid_t> pids;
  std::vector<pid_t> tids;
  bool fastest = false;  // -F max
  bool children = false;
  bool all_cpus = false;
  bool all_user = false;
  bool all_kernel = false;
  std::string file = "perf.data";
  capture::RingRequest rings;
  bool compress = false;
  bool quiet = false;
  bool verbose = false;
  bool keeps_no_binaries = false;
  std::chrono::milliseconds delay{0};
  bool dry_run = false;
  bool has_format = false;
  Output plan_output;
  TableFolders table_folders;

  // They write to this object.
  std::vector<Option> declare();
  // The short options that only `perf c2c record` has.
  std::vector<Option> declare_c2c_spellings();
  // Takes the operands, and completes `request`. Throws UsageError if the options disagree.
  void complete(const std::vector<std::string>& operands);

  backend::Request request_for(const backend::Machine& machine) const;
  bool keeps_binaries() const {
    return request.target == backend::Target::kLaunched && !keeps_no_binaries;
  }
  // For people: the command, "pid 12" or "all CPUs".
  std::string target_text() const;
};

}  // namespace memprof::cli
