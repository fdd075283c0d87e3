#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "memprof/browser/browser.h"
#include "pager.h"
#include "query_thread.h"
#include "scene.h"

namespace memprof::browser {

// Its cause and remedy, for the screen.
std::string sentence_of(const std::exception& failure);

struct Screen {
  Scene scene;
  std::string fixed_name;  // of one whose text needs no query, such as the help
  Pager pager;
  std::optional<std::uint64_t> version;  // of the source that it shows; nothing until it is loaded

  bool is_loaded() const { return version || !fixed_name.empty(); }
};

// The screens that lead to the one in view, and the queries that fill them. Going back costs none.
class Navigator {
 public:
  Navigator(Source& source, const Options& options);

  Screen& current() const { return *screens_.back(); }
  // The tab that the path starts from.
  const Scene& start() const { return screens_[start_]->scene; }

  void open(Scene scene);
  void open_tab(Scene scene);
  // In place of the current one.
  void replace(Scene scene);
  void open_text(std::string name, table::Document document);
  // It also cancels the query of the screen that it leaves.
  void go_back();

  // While the window is frozen, every screen shows the one that was in view.
  void toggle_freeze() { is_frozen_ = !is_frozen_; }
  bool is_frozen() const { return is_frozen_; }
  // `then` gets a sentence that says how it went.
  void save_window(std::function<void(std::string)> then);

  // Takes results, and starts the query that the current screen needs. True if any came.
  bool update(std::uint64_t source_version, ScreenSize size);
  int wake_fd() const { return queries_.wake_fd(); }
  // Of the current screen's query, if the user is waiting for one.
  std::optional<std::chrono::steady_clock::duration> time_waited() const;
  std::string progress_text() const { return queries_.progress_text(); }

 private:
  void load(const std::shared_ptr<Screen>& screen);
  void leave_current();

  Source& source_;
  const Options& options_;
  std::vector<std::shared_ptr<Screen>> screens_;
  std::size_t start_ = 0;
  std::shared_ptr<Screen> loading_;
  std::chrono::steady_clock::time_point loading_since_;
  ScreenSize size_;
  std::uint64_t version_ = 0;  // that screens are to show
  bool is_frozen_ = false;

  // These two belong to the thread of the queries.
  std::shared_ptr<query::Analysis> analysis_;
  std::uint64_t analysis_version_ = 0;
  QueryThread queries_;
};

}  // namespace memprof::browser
