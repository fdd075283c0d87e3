#include "memprof/caveats/command_run.h"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "memprof/base/ratio.h"

namespace memprof::caveats {

std::optional<std::string> ending_clause(const perfdata::CommandRun& run) {
  constexpr std::uint64_t kSignalBase = 128;
  const std::uint64_t status = run.status.value_or(0);
  if (status == 0) {
    return std::nullopt;
  }
  const char* const signal = status > kSignalBase && status < 2 * kSignalBase
                                 ? ::sigabbrev_np(static_cast<int>(status - kSignalBase))
                                 : nullptr;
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

std::optional<std::string> unticked_clause(const perfdata::CommandRun& run) {
  if (unticked_ratio(run) == 0) {
    return std::nullopt;
  }
  return fmt::format(
      "only {:.0f}% of the command's {:.2f} s of CPU time was sampled, so shares may be skewed: "
      "starts and exits of processes are missed, and on a busy machine so are threads that run "
      "briefly; try --backend timer",
      100 * ratio_of(run.ticked_ns, run.cpu_ns), static_cast<double>(run.cpu_ns) / 1e9);
}

}  // namespace memprof::caveats
