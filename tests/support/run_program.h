#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "support/temp_dir.h"

namespace memprof::test {

struct Outcome {
  int status = 0;  // as a shell reports it
  std::string out;
  std::string err;
};

// A program found on PATH, running in a process group of its own with no standard input.
// It is killed if nobody waited for it.
class RunningProgram {
 public:
  explicit RunningProgram(const std::vector<std::string>& arguments,
                          const std::string& working_dir = ".");
  RunningProgram(const RunningProgram&) = delete;
  RunningProgram& operator=(const RunningProgram&) = delete;
  ~RunningProgram();

  pid_t pid() const { return pid_; }
  std::string out_so_far() const;
  Outcome wait();

 private:
  TempDir streams_;
  pid_t pid_ = -1;
};

Outcome run_program(const std::vector<std::string>& arguments,
                    const std::string& working_dir = ".");

bool is_installed(const std::string& program);

}  // namespace memprof::test
