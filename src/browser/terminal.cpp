#include "terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cwchar>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "memprof/browser/browser.h"
#include "terminal_guard.h"

// Last, for their macros.
#define NCURSES_NOMACROS
#include <curses.h>
#include <term.h>

namespace memprof::browser {
namespace {

// Long enough for the rest of an arrow key's bytes, and short enough for Esc to feel immediate.
constexpr int kEscapeDelayMs = 50;
constexpr short kHotPair = 1;
constexpr short kDetailPair = 2;

constexpr wint_t control(char letter) { return static_cast<wint_t>(letter & 0x1f); }

std::string capability(const char* name) {
  const char* const text = tigetstr(name);
  std::string bytes = text != nullptr ? text : "";
  // A delay, such as "$<2>", is for terminfo and not for the terminal.
  for (std::size_t at = bytes.find("$<"); at != std::string::npos; at = bytes.find("$<")) {
    bytes.erase(at, std::min(bytes.find('>', at), bytes.size() - 1) + 1 - at);
  }
  return bytes;
}

// What undoes all that the browser does to the terminal. Throws Error if it cannot be driven.
std::string reset_sequence() {
  if (::isatty(STDOUT_FILENO) == 0) {
    throw UsageError("the browser needs a terminal, and the output is not one",
                     "leave out --tui to get plain text");
  }
  int failure = 0;
  const bool is_known = setupterm(nullptr, STDOUT_FILENO, &failure) == OK;
  const bool moves_cursor = is_known && !capability("cup").empty();
  std::string reset;
  if (is_known) {
    reset = capability("sgr0") + capability("cnorm") + capability("rmkx") + capability("rmcup");
    del_curterm(cur_term);
  }
  if (!moves_cursor) {
    const char* const name = std::getenv("TERM");
    throw Error(fmt::format("cannot drive this terminal: TERM is '{}', which {}",
                            name != nullptr ? name : "",
                            is_known ? "cannot move its cursor" : "terminfo does not have"),
                "set TERM=xterm-256color, or pipe the output through cat to get plain text");
  }
  return reset;
}

attr_t attributes_of(Style style, bool has_colour) {
  const auto colour = [&](short pair, attr_t without) {
    return has_colour ? static_cast<attr_t>(COLOR_PAIR(pair)) : without;
  };
  switch (style) {
    case Style::kStrong:
      return A_BOLD;
    case Style::kHot:
      return colour(kHotPair, A_BOLD);
    case Style::kDetail:
      return colour(kDetailPair, A_NORMAL);
    case Style::kReversed:
      return A_REVERSE;
    case Style::kFound:
      return A_BOLD | A_UNDERLINE;
    case Style::kPlain:
      break;
  }
  return A_NORMAL;
}

// As much as fits in `room` columns, which it reduces. What the locale lacks keeps its width.
std::wstring fitting_characters(std::string_view text, int& room) {
  std::wstring wide;
  for (const char* at = text.data(); at != text.data() + text.size();) {
    const char* const start = at;
    const auto letter = static_cast<wchar_t>(utf8::unchecked::next(at));
    const int known = ::wcwidth(letter);
    const int width = known >= 0 ? known : static_cast<int>(display_width({start, at}));
    if (width > room) {
      break;
    }
    room -= width;
    wide.append(known >= 0 ? 1 : static_cast<std::size_t>(width), known >= 0 ? letter : L'?');
  }
  return wide;
}

char32_t function_key(wint_t code) {
  constexpr auto kKeys = std::to_array<std::pair<wint_t, Key>>({
      {KEY_UP, kKeyUp},
      {KEY_DOWN, kKeyDown},
      {KEY_LEFT, kKeyLeft},
      {KEY_RIGHT, kKeyRight},
      {KEY_PPAGE, kKeyPageUp},
      {KEY_NPAGE, kKeyPageDown},
      {KEY_HOME, kKeyHome},
      {KEY_END, kKeyEnd},
      {KEY_ENTER, kKeyEnter},
      {KEY_BACKSPACE, kKeyBackspace},
      {KEY_BTAB, kKeyBackTab},
      {KEY_F(1), kKeyHelp},
  });
  const auto* const found = std::ranges::find(kKeys, code, &std::pair<wint_t, Key>::first);
  return found != kKeys.end() ? found->second : kKeyRedraw;
}

// ncurses hands over a sequence that terminfo lacks byte by byte, and each would act as a key. Such
// are the arrows that were pressed before it started, and many keys with Ctrl or Alt.
char32_t key_after_escape() {
  wint_t code = 0;
  const int kind = wget_wch(stdscr, &code);
  if (kind == KEY_CODE_YES) {
    ungetch(static_cast<int>(code));
  } else if (kind == OK && code != '[' && code != 'O') {
    unget_wch(static_cast<wchar_t>(code));
  }
  if (kind != OK || (code != '[' && code != 'O')) {
    return kKeyEscape;
  }
  while (wget_wch(stdscr, &code) == OK && code < '@') {
  }
  constexpr std::array kArrows{kKeyUp, kKeyDown, kKeyRight, kKeyLeft};
  return code >= 'A' && code <= 'D' ? kArrows.at(code - 'A') : kKeyRedraw;
}

// In raw mode the terminal makes no signals of its keys.
char32_t character_key(wint_t code) {
  switch (code) {
    case control('C'):
    case control('\\'):
      return kKeyQuit;
    case control('Z'):
      ::kill(0, SIGTSTP);  // ncurses gives the terminal back until the job goes on
      return kKeyRedraw;
    case control('L'):
      clearok(curscr, true);
      return kKeyRedraw;
    case '\r':
    case '\n':
      return kKeyEnter;
    case '\t':
      return kKeyTab;
    case '\b':
    case 0x7f:
      return kKeyBackspace;
    case control('['):
      return key_after_escape();
    default:
      return static_cast<char32_t>(code);
  }
}

std::optional<char32_t> pending_key() {
  wint_t code = 0;
  const int kind = wget_wch(stdscr, &code);
  if (kind == ERR) {
    return std::nullopt;
  }
  return kind == KEY_CODE_YES ? function_key(code) : character_key(code);
}

}  // namespace

void check_terminal() { reset_sequence(); }

struct Terminal::Session {
  TerminalGuard guard{reset_sequence()};
  // Standard input may be the recording.
  std::unique_ptr<FILE, int (*)(FILE*)> own_keyboard{nullptr, std::fclose};
  FILE* keyboard = stdin;
  SCREEN* screen = nullptr;
  bool has_colour = false;
};

Terminal::Terminal() : session_(std::make_unique<Session>()) {
  if (::isatty(STDIN_FILENO) == 0) {
    session_->own_keyboard.reset(std::fopen("/dev/tty", "re"));
    if (!session_->own_keyboard) {
      throw file_error("read keys from /dev/tty", errno);
    }
    session_->keyboard = session_->own_keyboard.get();
  }
  std::setlocale(LC_CTYPE, "");
  session_->screen = newterm(nullptr, stdout, session_->keyboard);
  if (session_->screen == nullptr) {
    throw Error("cannot start the browser on this terminal", "check that TERM is right");
  }
  raw();
  noecho();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(kEscapeDelayMs);
  // Over the terminal's own background, these two are legible on light and on dark.
  const char* const no_colour = std::getenv("NO_COLOR");
  session_->has_colour = (no_colour == nullptr || *no_colour == '\0') && has_colors() &&
                         start_color() == OK && use_default_colors() == OK &&
                         init_pair(kHotPair, COLOR_RED, -1) == OK &&
                         init_pair(kDetailPair, COLOR_CYAN, -1) == OK;
}

Terminal::~Terminal() {
  endwin();
  delscreen(session_->screen);
  // ncurses keeps its handlers, which would draw on a screen that is gone.
  std::signal(SIGTSTP, SIG_DFL);
  std::signal(SIGWINCH, SIG_DFL);
  std::setlocale(LC_CTYPE, "C");
}

// Left to itself, ncurses would keep to COLUMNS and LINES whatever the terminal says.
ScreenSize Terminal::size() const {
  winsize now{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &now) == 0 && is_term_resized(now.ws_row, now.ws_col)) {
    resize_term(now.ws_row, now.ws_col);
    clearok(curscr, true);
  }
  return {static_cast<std::size_t>(getmaxx(stdscr)), static_cast<std::size_t>(getmaxy(stdscr))};
}

void Terminal::draw(const std::vector<ScreenLine>& screen, bool is_typing) const {
  werase(stdscr);
  int row = 0;
  for (const ScreenLine& line : screen) {
    if (wmove(stdscr, row++, 0) == ERR) {
      break;
    }
    int room = getmaxx(stdscr);
    for (const Span& span : line) {
      std::wstring text = fitting_characters(span.text, room);
      if (&span == &line.back() && span.style == Style::kReversed) {
        text.append(static_cast<std::size_t>(room), L' ');
      }
      wattrset(stdscr, static_cast<int>(attributes_of(span.style, session_->has_colour)));
      waddwstr(stdscr, text.c_str());
    }
  }
  curs_set(is_typing ? 1 : 0);
  wrefresh(stdscr);
}

std::optional<char32_t> Terminal::read_key(int wake_fd, std::chrono::milliseconds patience) const {
  if (const auto key = pending_key()) {
    return key;
  }
  std::array<pollfd, 2> watched{{{::fileno(session_->keyboard), POLLIN}, {wake_fd, POLLIN}}};
  ::poll(watched.data(), watched.size(), static_cast<int>(patience.count()));
  if ((watched[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0) {
    return kKeyQuit;
  }
  return pending_key();
}

}  // namespace memprof::browser
