#pragma once

#include <string>

#include "memprof/base/descriptor.h"
#include "memprof/cli/command.h"
#include "memprof/host/child_process.h"

namespace memprof::cli {

// Keeps a command off the terminal while the browser has it. What it would have written there goes
// to a private file in the temporary folder, which outlasts even a memprof that is killed.
class HeldOutput {
 public:
  // `context` must outlive this object. Throws Error.
  explicit HeldOutput(const Context& context);
  HeldOutput(const HeldOutput&) = delete;
  HeldOutput& operator=(const HeldOutput&) = delete;
  // Prints the output and deletes the file, or says where it is if that is long or kept.
  ~HeldOutput();

  // A stream that was redirected stays as it is.
  host::ChildSetup streams() const;
  // For when something may still write to it.
  void keep() { is_kept_ = true; }

 private:
  void release() const;

  const Context& context_;
  std::string path_;
  Descriptor file_;
  Descriptor no_input_;
  bool is_kept_ = false;
};

}  // namespace memprof::cli
