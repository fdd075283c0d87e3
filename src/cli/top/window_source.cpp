#include "top/window_source.h"

#include <fmt/format.h>

#include "memprof/base/error.h"
#include "memprof/base/text.h"

namespace memprof::cli {
namespace {

struct AnalysedWindow {
  AnalysedWindow(const AnalysisOptions& options, const Context& context, const Progress& progress)
      : profile(options.input, progress),
        analysis(profile, options.symbol_search(context), options.workers()) {}

  access::Profile profile;
  query::Analysis analysis;
};

}  // namespace

browser::Source::State WindowSource::state() const {
  const LiveRecording::State state = recording_.state();
  return {.title = printable(fmt::format("{}{}{}, last {} s", state.subject,
                                         state.ending.empty() ? "" : " ", state.ending,
                                         std::chrono::duration<double>(options_.window).count())),
          .version = state.version,
          .must_quit = state.must_quit};
}

std::shared_ptr<query::Analysis> WindowSource::open(const Progress& progress) {
  // Before the first interval has passed, a window would say that there is nothing to show.
  constexpr std::chrono::milliseconds kBetweenChancesToCancel{50};
  for (LiveRecording::State state; state.version == 0 && !state.must_quit;) {
    progress("sampling", 0, 0);
    state = recording_.wait_for_newer(0, kBetweenChancesToCancel);
  }
  window_ = recording_.take_window();
  const auto analysed = std::make_shared<AnalysedWindow>(window_->analysis, context_, progress);
  return {analysed, &analysed->analysis};
}

std::string WindowSource::save() {
  if (!window_) {
    throw Error("there is no window to save yet", "wait for the first one");
  }
  return recording_.save(*window_);
}

}  // namespace memprof::cli
