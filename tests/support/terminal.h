#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/temp_dir.h"

namespace memprof::test {

// A shell command in a real terminal: a tmux server of its own, which ends with this object. After
// the command, the shell prints "ended with STATUS", and "modes restored" if they are as they were.
class Terminal {
 public:
  explicit Terminal(const std::string& command, const std::string& working_dir = ".",
                    int columns = 80, int rows = 24);
  ~Terminal();

  // As tmux names them: "Enter", "C-c", "q".
  void press(const std::vector<std::string>& keys) const;
  void type(const std::string& text) const;
  void resize(int columns, int rows) const;

  std::string screen(bool with_styles = false) const;
  // These give the screen once it is as wanted, and fail the test if it does not become so.
  std::string await(const std::function<bool(const std::string&)>& is_wanted) const;
  std::string await(const std::vector<std::string>& texts) const;
  std::string await(const char* text) const { return await(std::vector<std::string>{text}); }
  // One of tmux's formats, such as "#{alternate_on}".
  std::string state(const std::string& format) const;
  // The command has ended with that status, and the terminal is as it was.
  void expect_restored(int status) const;

 private:
  std::string tmux(std::vector<std::string> arguments) const;

  TempDir folder_;
};

}  // namespace memprof::test
