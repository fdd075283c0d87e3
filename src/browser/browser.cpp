// The loop that draws the screen and gives each key its meaning.
#include "memprof/browser/browser.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "bars.h"
#include "help.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "navigator.h"
#include "prompt.h"
#include "terminal.h"

namespace memprof::browser {
namespace {

using namespace std::chrono_literals;

// How often a live source and a query's progress are looked at.
constexpr auto kTick = 100ms;
// A query that ends sooner shows no empty screen first.
constexpr auto kUnnoticedWait = 40ms;
constexpr std::size_t kBarLines = 3;

class Browser {
 public:
  Browser(Source& source, const Options& options) : source_(source), navigator_(source, options) {}

  void run() {
    for (bool has_changed = true;;) {
      const Source::State state = source_.state();
      const ScreenSize size = terminal_.size();
      has_changed |= std::exchange(title_, state.title) != state.title;
      has_changed |= std::exchange(size_, size) != size;
      has_changed |= navigator_.update(
          state.version, {size.width, size.height - std::min(size.height, kBarLines)});
      const auto waited = navigator_.time_waited();
      const bool is_early = waited && *waited < kUnnoticedWait;
      if (!is_early && (std::exchange(has_changed, false) || waited)) {
        draw(size);
      }
      const auto key = terminal_.read_key(navigator_.wake_fd(), is_early ? kUnnoticedWait : kTick);
      if (state.must_quit || key == kKeyQuit || (key == 'q' && !prompt_)) {
        return;
      }
      if (key) {
        take(*key);
        has_changed = true;
      }
    }
  }

 private:
  void draw(ScreenSize size) const {
    const Screen& screen = navigator_.current();
    // That layout is of the whole struct.
    const bool is_whole = screen.scene.kind == Scene::Kind::kLayoutOfRow;
    std::vector<ScreenLine> lines{
        tab_bar(navigator_.start()),
        path_bar(title_ + (navigator_.is_frozen() ? " (frozen)" : ""),
                 is_whole ? screen.scene.with_only_typed_choices().choices : screen.scene.choices,
                 screen.fixed_name.empty() ? screen.scene.name() : screen.fixed_name, size.width)};
    std::ranges::move(screen.pager.draw(sought_), std::back_inserter(lines));
    std::string status(message_);
    if (status.empty() && !screen.is_loaded()) {
      const std::string progress = navigator_.progress_text();
      status = fmt::format("Working{}{}  Esc cancels", progress.empty() ? "" : ", ", progress);
    } else if (status.empty()) {
      status = screen.fixed_name.empty() ? key_hints(screen.scene, source_.is_live())
                                         : "Esc back  q quit";
    }
    lines.push_back(prompt_ ? prompt_->line(size.width)
                            : status_bar(status, screen.pager.position(), size.width));
    terminal_.draw(lines, prompt_.has_value());
  }

  void take(char32_t key) {
    if (key == kKeyRedraw) {
      return;
    }
    message_.clear();
    try {
      if (prompt_) {
        type(key);
      } else if (!navigator_.current().pager.move(key) && !take_screen_key(key) &&
                 !take_row_key(key)) {
        message_ = "That key does nothing here. ? lists the keys.";
      }
    } catch (const UsageError& mistake) {
      navigator_.open_text("Not understood", {.header = {sentence_of(mistake)}});
    }
  }

  void type(char32_t key) {
    if (const Prompt::State state = prompt_->take(key); state != Prompt::State::kTyping) {
      const Prompt finished = *std::exchange(prompt_, std::nullopt);
      if (state == Prompt::State::kAccepted) {
        finished.accept();
      }
    }
  }

  bool take_screen_key(char32_t key) {
    Scene scene = navigator_.current().scene;
    const bool is_source =
        scene.kind == Scene::Kind::kSource && navigator_.current().fixed_name.empty();
    if (key >= '1' && key < '1' + tabs().size()) {
      navigator_.open_tab(tabs()[key - '1'].with(scene.with_only_typed_choices().choices));
    } else if (key == kKeyEscape || key == kKeyLeft || key == kKeyBackspace) {
      sought_.clear();
      navigator_.go_back();
    } else if (key == 'h' || key == '?' || key == kKeyHelp) {
      navigator_.open_text("Help", help_document(source_.is_live()));
    } else if (key == 's' && is_source) {
      using enum views::Listing;
      scene.listing = scene.listing == kSource ? kBoth
                      : scene.listing == kBoth ? kInstructions
                                               : kSource;
      navigator_.replace(scene);
    } else if ((key == 'E' || key == 'C') && is_source) {
      scene.folds = key == 'C';
      navigator_.replace(scene);
    } else if (key == 's') {
      prompt_.emplace("Sort by keys, such as mem,sym: ",
                      [this, scene](const auto& keys) { navigator_.open(scene.as_table(keys)); });
    } else if (key == 'w') {
      prompt_.emplace("Keep only KEY=VALUE: ", [this, scene](const std::string& text) {
        const query::Condition condition = query::parse_condition(text);
        query::Filter().add(condition);  // which checks the value
        navigator_.open(scene.with({{condition.key, condition.typed.front(), true}}));
      });
    } else if (key == '/' || (key == 'n' && sought_.empty())) {
      prompt_.emplace("Search: ", [this](const std::string& text) { search(printable(text)); });
    } else if (key == 'n') {
      search(sought_);
    } else if (key == 'f' && source_.is_live()) {
      navigator_.toggle_freeze();
    } else if (key == 'S' && source_.is_live()) {
      message_ = "Saving the window";
      navigator_.save_window([this](std::string result) { message_ = std::move(result); });
    } else {
      return false;
    }
    return true;
  }

  void search(const std::string& text) {
    sought_ = text;
    if (!navigator_.current().pager.find(sought_)) {
      message_ = fmt::format("This screen does not have '{}'.", sought_);
    }
  }

  bool take_row_key(char32_t key) {
    const Screen& screen = navigator_.current();
    const RowFacts* const row = screen.pager.selected();
    if (row == nullptr) {
      return !screen.is_loaded();  // the last line says why nothing happens
    }
    if (key == 'i') {
      navigator_.open_text("Names", whole_names_document(screen.scene, *row));
      return true;
    }
    const auto next = scene_of_row(key, screen.scene, row->choices);
    if (next && row->choices.empty()) {
      message_ = "This row leads nowhere.";
    } else if (next) {
      navigator_.open(*next);
    }
    return next.has_value();
  }

  static std::optional<Scene> scene_of_row(char32_t key, const Scene& scene, const Choices& row) {
    const Scene chosen = scene.with(row);
    // As in perf, these zoom in on the row's own thread or binary, if it has just one.
    const auto zoom = [&](std::string_view name, std::string_view otherwise_by) {
      const auto own = std::ranges::find(row, name, [](auto& each) { return each.key->name; });
      return own != row.end() ? scene.with({*own}).as_table("sym,dso")
                              : chosen.as_table(otherwise_by);
    };
    switch (key) {
      case kKeyEnter:
      case kKeyRight:
        return scene_after_enter(scene, row);
      case 'a':
        return chosen.as(Scene::Kind::kSource);
      case 'c':
      case '+':
      case 'e':
        return chosen.as(Scene::Kind::kCallers);
      case 'o':
        return chosen.as_table("object");
      case 'l':
        return chosen.as(Scene::Kind::kLayoutOfRow);
      case 't':
        return zoom("tid", "comm,tid");
      case 'd':
        return zoom("dso", "dso");
      default:
        return std::nullopt;
    }
  }

  Source& source_;
  Navigator navigator_;
  Terminal terminal_;  // after that, so that it is given back before a query is waited for
  ScreenSize size_;
  std::string title_;
  std::optional<Prompt> prompt_;
  std::string message_;  // in place of the hints, until the next key
  std::string sought_;
};

}  // namespace

void browse(Source& source, const Options& options) { Browser(source, options).run(); }

}  // namespace memprof::browser
