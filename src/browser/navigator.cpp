#include "navigator.h"

#include <exception>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/base/text.h"

namespace memprof::browser {
std::string sentence_of(const std::exception& failure) {
  const auto* const error = dynamic_cast<const Error*>(&failure);
  const bool has_remedy = error != nullptr && !error->remedy().empty();
  return capitalized(has_remedy ? fmt::format("{}; {}.", failure.what(), error->remedy())
                                : fmt::format("{}.", failure.what()));
}

Navigator::Navigator(Source& source, const Options& options) : source_(source), options_(options) {
  screens_.push_back(std::make_shared<Screen>(
      Screen{{options.keys.empty() ? Scene::Kind::kSummary : Scene::Kind::kTable, options.keys}}));
}

void Navigator::open(Scene scene) {
  // One that the user did not wait for is not worth coming back to.
  if (screens_.size() > 1 && (!current().is_loaded() || !current().fixed_name.empty())) {
    leave_current();
  }
  screens_.push_back(std::make_shared<Screen>(Screen{std::move(scene)}));
}

void Navigator::open_tab(Scene scene) {
  while (screens_.size() > 1) {
    leave_current();
  }
  if (scene != current().scene || !current().fixed_name.empty()) {
    open(std::move(scene));
    start_ = 1;
  }
}

void Navigator::replace(Scene scene) {
  screens_.back() = std::make_shared<Screen>(Screen{std::move(scene)});
}

void Navigator::open_text(std::string name, table::Document document) {
  if (name != current().fixed_name) {
    screens_.push_back(std::make_shared<Screen>(Screen{current().scene, std::move(name)}));
  }
  current().pager.show(plain_content(std::move(document)));
}

void Navigator::leave_current() {
  if (screens_.back() == loading_) {
    queries_.cancel();
    loading_.reset();
  }
  screens_.pop_back();
  start_ = start_ < screens_.size() ? start_ : 0;
}

void Navigator::go_back() {
  if (screens_.size() > 1) {
    leave_current();
  } else if (!current().is_loaded()) {
    Scene scene = current().scene;
    leave_current();
    screens_.push_back(std::make_shared<Screen>(Screen{std::move(scene), "Cancelled"}));
    current().pager.show(plain_content({.header = {"A key from 1 to 7 opens a screen."}}));
  }
}

void Navigator::save_window(std::function<void(std::string)> then) {
  queries_.add(
      [this, then = std::move(then)](const Progress& /*progress*/) -> QueryThread::Result {
        try {
          return std::bind_front(then, "Saved the window as " + source_.save());
        } catch (const std::exception& failure) {
          return std::bind_front(then, sentence_of(failure));
        }
      },
      false);
}

bool Navigator::update(std::uint64_t source_version, ScreenSize size) {
  size_ = size;
  const bool has_results = queries_.deliver_results();
  // A query that takes longer than a refresh must still get to end.
  if (!is_frozen_ && !loading_) {
    version_ = source_version;
  }
  Screen& screen = current();
  screen.pager.resize(size);
  if (screen.fixed_name.empty() && screen.version != version_ && screens_.back() != loading_) {
    load(screens_.back());
  }
  return has_results;
}

void Navigator::load(const std::shared_ptr<Screen>& screen) {
  queries_.cancel();
  loading_ = screen;
  loading_since_ = std::chrono::steady_clock::now();
  queries_.add(
      [this, screen, scene = screen->scene, version = version_](const Progress& progress) {
        const auto content = std::make_shared<Content>();
        try {
          if (!analysis_ || analysis_version_ != version) {
            analysis_.reset();
            analysis_ = source_.open(progress);
            analysis_version_ = version;
          }
          *content = make_content(*analysis_, scene, options_, source_.is_live());
        } catch (const std::exception& failure) {
          *content = plain_content({.header = {sentence_of(failure)}});
        }
        return [this, screen, content, version] {
          loading_.reset();
          screen->pager.resize(size_);
          screen->pager.show(std::move(*content));
          if (!std::exchange(screen->version, version) &&
              screen->scene.kind == Scene::Kind::kSource) {
            screen->pager.go_to_hot_row(0);
          }
        };
      },
      true);
}

std::optional<std::chrono::steady_clock::duration> Navigator::time_waited() const {
  if (current().is_loaded()) {
    return std::nullopt;
  }
  return std::chrono::steady_clock::now() - loading_since_;
}

}  // namespace memprof::browser
