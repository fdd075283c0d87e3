#include "summary/verdict.h"

#include <algorithm>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "memprof/caveats/provenance.h"

namespace memprof::views {
namespace {

constexpr double kNotableKernelShare = 0.25;
constexpr std::size_t kLongestSubject = 30;

// A command without its arguments, or the processes that were attached to.
std::string subject_of(const access::Profile& profile, const Filter& filter) {
  if (filter.sentence()) {
    return "What passes the filters";
  }
  const auto& settings = profile.recording().settings();
  std::string_view target = settings ? trim(settings->target) : "";
  if (target.size() > kLongestSubject || target.find('\n') != std::string_view::npos) {
    target = target.substr(0, target.find_first_of(" \n"));
  }
  if (target.size() > kLongestSubject) {
    target.remove_prefix(target.rfind('/') + 1);
  }
  return target.empty() || target.size() > kLongestSubject ? "The program" : std::string(target);
}

std::string whole_percent(double share) {
  return share > 0 && share < 0.005 ? "<1%" : fmt::format("{:.0f}%", 100 * share);
}

// A launcher that kept the probe is not worth a mention.
bool is_nearly_all_from_timer(const access::WaitSum& all) {
  constexpr double kNearlyAll = 0.95;
  return ratio_of(all.from_timer_ns, all.cpu_ns) >= kNearlyAll;
}

std::string why_only_a_bound(const access::Profile& profile, const access::WaitSum& all) {
  if (!profile.has_levels() || is_nearly_all_from_timer(all)) {
    return "a timer cannot tell a cache miss from a hit";
  }
  if (!profile.has_much_from_timer()) {
    return "no access was given a cache level";
  }
  return fmt::format("a timer sampled {} of that time, and cannot tell a cache miss from a hit",
                     whole_percent(ratio_of(all.from_timer_ns, all.cpu_ns)));
}

bool misses_much(const access::Profile& profile) {
  return caveats::unticked_ratio(profile.history().notes.counts.command) != 0;
}

bool may_wait_in_kernel(const access::Profile& profile, const Filter& filter,
                        const access::WaitSum& all) {
  return !filter.sentence() && kernel_time_warning(profile, all);
}

std::string time_used(const access::Profile& profile, const access::WaitSum& all) {
  const bool skips_kernel_time = profile.skips_kernel_time() || is_nearly_all_from_timer(all);
  const bool is_partial =
      misses_much(profile) ||
      (!skips_kernel_time && profile.has_much_from_timer() && all.from_timer_ns != 0);
  return fmt::format("{} {} of CPU time{}", is_partial ? "was sampled for" : "used",
                     table::duration_text(all.cpu_ns),
                     skips_kernel_time ? " outside the kernel" : "");
}

}  // namespace

std::optional<std::string> kernel_time_warning(const access::Profile& profile,
                                               const access::WaitSum& all) {
  const std::uint64_t unsampled_ns = profile.unsampled_kernel_ns();
  if (ratio_of(unsampled_ns, unsampled_ns + all.cpu_ns) >= kNotableKernelShare) {
    return fmt::format(
        "Another {} in the kernel, in system calls and page faults, was not sampled. It may be a "
        "wait for memory too.",
        table::duration_text(unsampled_ns));
  }
  const perfdata::CommandRun& run = profile.history().notes.counts.command;
  const std::uint64_t explained_ns =
      unsampled_ns + all.causes[static_cast<std::size_t>(access::Cause::kPageFault)];
  const double in_calls = ratio_of(run.system_ns - std::min(run.system_ns, explained_ns),
                                   std::max(all.cpu_ns, run.cpu_ns));
  if (!profile.has_bursts() || in_calls < kNotableKernelShare) {
    return std::nullopt;
  }
  return fmt::format(
      "About {} of the CPU time was in system calls. Any wait for memory in those is not counted.",
      whole_percent(std::min(in_calls, 1.0)));
}

std::string_view remedy_for_shortness(const access::Profile& profile) {
  return caveats::is_window(profile) ? "Give top a longer --window." : "Record a longer run.";
}

bool rules_out_memory(const access::Profile& profile, const Filter& filter,
                      const access::WaitSum& all) {
  return judge_wait(all) == WaitVerdict::kNotMemory && !misses_much(profile) &&
         !may_wait_in_kernel(profile, filter, all);
}

std::string wait_verdict(const access::Profile& profile, const Filter& filter,
                         const access::WaitSum& all) {
  const bool is_bound = profile.measure(all) == access::Measure::kWaitBound;
  const std::string used = subject_of(profile, filter) + ' ' + time_used(profile, all);
  const std::string share =
      fmt::format("{}{} of it (+-{:.0f}%)", is_bound ? "at most " : "",
                  whole_percent(ratio_of(all.wait_ns, all.cpu_ns)),
                  std::max(1.0, 100 * ratio_of(all.error_ns(all), all.cpu_ns)));
  switch (judge_wait(all)) {
    case WaitVerdict::kNotMemory:
      if (rules_out_memory(profile, filter, all)) {
        return fmt::format("{}, and memory is not the problem: it waited for memory during {}.",
                           used, share);
      }
      return fmt::format("{}, and {}waited for memory during only {}.", used,
                         may_wait_in_kernel(profile, filter, all) ? "its own code " : "", share);
    case WaitVerdict::kTooShort:
      return fmt::format("{}, which is too short to tell whether it waits for memory. {}", used,
                         remedy_for_shortness(profile));
    case WaitVerdict::kUnsure:
      return fmt::format(
          "{}, and was seen to wait for memory during {}. Too many of its accesses went unmeasured "
          "to rule memory out.",
          used, share);
    case WaitVerdict::kWaits:
      break;
  }
  if (is_bound) {
    return fmt::format("{}, and {} was a wait for memory. It may be far less, because {}.", used,
                       share, why_only_a_bound(profile, all));
  }
  return fmt::format("{}, and waited for memory during {}.", used, share);
}

std::string latency_verdict(const Grouped& levels, const Ranking& ranking,
                            const access::NamePool& names) {
  if (ranking.all.amount == 0 || ranking.rows.empty()) {
    return {};
  }
  const std::uint32_t top = ranking.rows.front();
  const auto level = static_cast<access::NameId>(levels.layout.value(levels.rows.key(top), 0));
  if (level == access::kNoName) {
    return {};
  }
  return fmt::format(
      "{} of the sampled latency is from one level: {}. The file has no clock samples, so the time "
      "that this costs is not known.",
      whole_percent(ratio_of(levels.rows.amount(top), ranking.all.amount)), names[level].text);
}

std::string method_line(const access::Profile& profile) {
  std::string_view method = "Recorded by perf.";
  if (profile.has_much_from_timer()) {
    method = "Measured wholly or partly with a timer alone.";
  } else if (profile.has_bursts()) {
    method = "Measured without a PMU, by timing loads.";
  } else if (profile.has_levels()) {
    method = "Measured by the processor's own sampling.";
  } else if (profile.has_ticks()) {
    method = "Measured with a timer alone.";
  }
  return std::string(method).append(
      caveats::is_window(profile) ? "" : " More: memprof report --verbose");
}

}  // namespace memprof::views
