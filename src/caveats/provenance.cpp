#include "memprof/caveats/provenance.h"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "memprof/caveats/caveats.h"

namespace memprof::caveats {
namespace {

constexpr std::size_t kLongestCommandShown = 120;

}  // namespace

std::string backend_of(const access::Profile& profile) {
  const auto events = profile.events();
  const auto found =
      std::ranges::find_if(events, [](const auto& event) { return !event.backend.empty(); });
  return found != events.end() ? found->backend : "";
}

std::string latency_unit(const access::Profile& profile) {
  return profile.has_bursts() ? "ticks" : "cycles";
}

bool is_window(const access::Profile& profile) {
  const auto& words = profile.recording().features().command_line;
  return words.size() > 1 && words[1] == "top";
}

std::string describe_origin(const access::Profile& profile) {
  const perfdata::Recording& recording = profile.recording();
  const std::string backend = backend_of(profile);
  const std::string method = backend.empty() ? "" : fmt::format(" with the {} backend", backend);
  const auto& settings = recording.settings();
  if (!settings) {
    return fmt::format("{}: recorded by perf{}.", recording.name(), method);
  }
  const std::string_view types = abi::accesses_text(settings->types);
  // No tick in the kernel is tied to an access.
  const bool ticks_only = profile.has_only_ticks() && recording.events().front().attr.exclude_user;
  std::string target = settings->target.substr(0, kLongestCommandShown);
  std::ranges::replace(target, '\n', ' ');
  return fmt::format("{}: {} of {}{}, sampled{}.", recording.name(),
                     ticks_only ? "CPU time" : types, target,
                     target.size() < settings->target.size() ? ".." : "", method);
}

std::optional<std::string> ending_clause(const perfdata::CommandRun& run) {
  constexpr std::uint64_t kSignalBase = 128;
  const std::uint64_t status = run.status.value_or(0);
  if (status == 0) {
    return std::nullopt;
  }
  const char* const signal = status > kSignalBase && status < 2 * kSignalBase
                                 ? ::sigabbrev_np(static_cast<int>(status - kSignalBase))
                                 : nullptr;
  if (run.was_running && signal != nullptr) {
    return fmt::format("the recording was stopped by SIG{} before the run had ended", signal);
  }
  return fmt::format("the run ended with status {}{}", status,
                     signal != nullptr ? fmt::format(", as after SIG{}", signal) : "");
}

double unticked_ratio(const perfdata::CommandRun& run) {
  // A process has no timer while it starts and exits.
  constexpr double kLeastUsualShare = 0.75;
  return run.ticked_ns >= run.cpu_ns || ratio_of(run.ticked_ns, run.cpu_ns) >= kLeastUsualShare
             ? 0
             : ratio_of(run.cpu_ns - run.ticked_ns, std::max<std::uint64_t>(run.ticked_ns, 1));
}

std::optional<std::string> unticked_clause(const perfdata::CommandRun& run,
                                           const perfdata::ProbeNotes& notes) {
  if (unticked_ratio(run) == 0) {
    return std::nullopt;
  }
  const bool has_timer =
      std::ranges::any_of(notes.unsampled, &perfdata::UnsampledProcess::has_timer);
  return fmt::format(
      "only {:.0f}% of the command's {:.2f} s of CPU time was sampled, so shares may be skewed: "
      "starts and exits of processes are missed, and {}",
      100 * ratio_of(run.ticked_ns, run.cpu_ns), static_cast<double>(run.cpu_ns) / 1e9,
      has_timer ? "so is time in the kernel for those that were left to the timer"
                : "on a busy machine so are threads that run briefly; try --backend timer");
}

}  // namespace memprof::caveats
