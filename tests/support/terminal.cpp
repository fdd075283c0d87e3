#include "support/terminal.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include <gtest/gtest.h>

#include "support/run_program.h"

namespace memprof::test {

Terminal::Terminal(const std::string& command, const std::string& working_dir, int columns,
                   int rows) {
  // Every system's terminfo has "screen". The trap keeps the shell alive through a Ctrl-C.
  const std::string script =
      folder_.write("script",
                    "export TERM=screen LC_ALL=C.UTF-8; unset NO_COLOR COLUMNS; trap : INT\n"
                    "before=$(stty -g)\n" +
                        command +
                        "\necho \"ended with $?\"\n"
                        "[ \"$before\" = \"$(stty -g)\" ] && echo modes restored\nexec cat\n");
  tmux({"-f", folder_.write("settings", "set -g status off\nset -s escape-time 0\n"), "new-session",
        "-d", "-x", std::to_string(columns), "-y", std::to_string(rows), "-c",
        std::filesystem::absolute(working_dir), "sh", script});
}

Terminal::~Terminal() { EXPECT_NO_THROW(tmux({"kill-server"})); }

std::string Terminal::tmux(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(),
                   {"env", "LC_ALL=C.UTF-8", "tmux", "-u", "-S", folder_ / "socket"});
  const Outcome outcome = run_program(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

void Terminal::press(const std::vector<std::string>& keys) const {
  for (const std::string& key : keys) {
    tmux({"send-keys", key});
  }
}

void Terminal::type(const std::string& text) const { tmux({"send-keys", "-l", text}); }

void Terminal::resize(int columns, int rows) const {
  tmux({"resize-window", "-x", std::to_string(columns), "-y", std::to_string(rows)});
}

std::string Terminal::screen(bool with_styles) const {
  return tmux({"capture-pane", with_styles ? "-pe" : "-p"});
}

// A frame may arrive in pieces, so the screen must also stand still for a moment.
std::string Terminal::await(const std::function<bool(const std::string&)>& is_wanted) const {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 45s;
  std::string last = screen();
  while (!testing::Test::HasFailure()) {
    std::this_thread::sleep_for(10ms);
    if (std::string now = screen(); now != last) {
      last = std::move(now);
    } else if (is_wanted(last)) {
      break;
    }
    EXPECT_TRUE(std::chrono::steady_clock::now() < deadline) << "the screen stayed so:\n" << last;
  }
  return last;
}

std::string Terminal::await(const std::vector<std::string>& texts) const {
  SCOPED_TRACE("awaiting " + testing::PrintToString(texts));
  return await([&](const std::string& screen) {
    return std::ranges::all_of(
        texts, [&](const std::string& text) { return screen.find(text) != std::string::npos; });
  });
}

std::string Terminal::state(const std::string& format) const {
  const std::string line = tmux({"display-message", "-p", format});
  return line.substr(0, line.find('\n'));
}

void Terminal::expect_restored(int status) const {
  await({"ended with " + std::to_string(status) + "\n", "modes restored"});
  EXPECT_EQ(state("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}"), "0 1 0");
}

}  // namespace memprof::test
