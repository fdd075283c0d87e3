#include "memprof/caveats/provenance.h"

#include <algorithm>

#include <fmt/format.h>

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

}  // namespace memprof::caveats
