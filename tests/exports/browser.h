#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "memprof/base/descriptor.h"
#include "support/run_program.h"

namespace memprof::test {

// Headless Chromium, driven over its DevTools pipe. Failures throw std::runtime_error.
class Browser {
 public:
  // Its name on PATH.
  static std::optional<std::string> find();

  Browser();

  // Returns once the file has loaded and its script has run.
  void open(const std::string& path);
  void set_window(int width, const std::string& colour_scheme);
  // The value of a JavaScript expression or promise as JSON, or if it is a string, that itself.
  std::string evaluate(const std::string& expression);
  // As a user does: "Tab", "Enter", "ArrowRight".
  void press(const std::string& key);
  void type(const std::string& text);

  // Since the last open(): errors of the script and of the page's policy, and each URL asked for.
  const std::vector<std::string>& errors() const { return errors_; }
  const std::vector<std::string>& requests() const { return requests_; }

 private:
  nlohmann::json call(const std::string& method, const nlohmann::json& parameters);
  nlohmann::json receive();

  TempDir folder_;
  Descriptor commands_;
  Descriptor replies_;
  std::optional<RunningProgram> chromium_;
  std::string received_;
  std::string session_;
  int last_id_ = 0;
  bool loaded_ = false;
  std::vector<std::string> errors_;
  std::vector<std::string> requests_;
};

}  // namespace memprof::test
