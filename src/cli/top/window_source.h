#pragma once

#include <memory>
#include <optional>
#include <string>

#include "memprof/browser/source.h"
#include "top/live_recording.h"

namespace memprof::cli {

// The latest window of a live recording, for the browser.
class WindowSource final : public browser::Source {
 public:
  // The references must outlive this object.
  WindowSource(LiveRecording& recording, const TopOptions& options, const Context& context)
      : recording_(recording), options_(options), context_(context) {}

  State state() const override;
  bool is_live() const override { return true; }
  std::shared_ptr<query::Analysis> open(const Progress& progress) override;
  std::string save() override;

 private:
  LiveRecording& recording_;
  const TopOptions& options_;
  const Context& context_;
  std::optional<WindowFile> window_;  // that open() last gave
};

}  // namespace memprof::cli
