#pragma once

#include <stdexcept>
#include <string>

namespace memprof {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

// A failure that ends the command. `cli` catches it once and prints cause and remedy.
// Both start in lower case and have no final full stop.
class Error : public std::runtime_error {
 public:
  Error(const std::string& cause, std::string remedy, int exit_status = kExitFailure);

  const std::string& remedy() const { return remedy_; }
  int exit_status() const { return exit_status_; }

 private:
  std::string remedy_;
  int exit_status_;
};

// The command line itself is wrong, whatever the machine or the files hold.
class UsageError : public Error {
 public:
  UsageError(const std::string& cause, std::string remedy);
};

std::string errno_text(int error_number);

// "cannot <action>: <errno text>", with the usual remedy for that errno on a file.
Error file_error(const std::string& action, int error_number);

}  // namespace memprof
