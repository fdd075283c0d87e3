#include "memprof/access/wait.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "memprof/base/ratio.h"

namespace memprof::access {
namespace {

constexpr double kStandardErrorsIn95Percent = 1.96;
// Of the wait: the method's own error, as measured against twin runs (docs/internals/wait.md).
constexpr double kMethodError = 0.10;
// Scans and hits in L3 overlap with work, and it is not sure which of the two a tick belongs to.
// This is of their wait, or of the time that did not wait if that is less.
constexpr double kOverlapError = 0.4;
// Of the ticks that no execution of their own instruction explains.
constexpr double kUnjudgedError = 0.25;
// Memory is not the problem if the wait is under the first, and with its error under the second.
constexpr double kSmallWait = 0.10;
constexpr double kSmallWaitWithError = 0.15;

double real(std::uint64_t number) { return static_cast<double>(number); }

}  // namespace

void WaitSum::add(const Access& access) {
  cpu_ns += access.cpu_ns;
  ticks += access.cpu_ns != 0 ? 1 : 0;
  unjudged_ns += access.is_unjudged ? access.cpu_ns : 0;
  from_timer_ns += access.is_from_timer ? access.cpu_ns : 0;
  if (access.cause != Cause::kNone) {
    const std::uint64_t microseconds = access.amount / 1000;
    wait_ns += access.amount;
    ++waiting_ticks;
    squares_us2 += microseconds * microseconds;
    causes.at(static_cast<std::size_t>(access.cause)) += access.amount;
  }
}

void WaitSum::add(const WaitSum& other) {
  cpu_ns += other.cpu_ns;
  wait_ns += other.wait_ns;
  ticks += other.ticks;
  waiting_ticks += other.waiting_ticks;
  squares_us2 += other.squares_us2;
  unjudged_ns += other.unjudged_ns;
  from_timer_ns += other.from_timer_ns;
  std::ranges::transform(causes, other.causes, causes.begin(), std::plus());
}

// Each tick is a draw that falls in this wait or does not, so the count is binomial. Two draws of
// each kind are added (Agresti and Coull), or no ticks at all would claim no error.
std::uint64_t WaitSum::error_ns(const WaitSum& whole) const {
  if (whole.cpu_ns == 0) {
    return 0;
  }
  const double tick_ns = real(whole.cpu_ns) / real(whole.ticks);
  const double share = (real(wait_ns) + 2 * tick_ns) / (real(whole.cpu_ns) + 4 * tick_ns);
  const double variance = (1e6 * real(squares_us2) + 2 * tick_ns * tick_ns) * (1 - share);
  const std::uint64_t overlapped_ns = causes.at(static_cast<std::size_t>(Cause::kBandwidth)) +
                                      causes.at(static_cast<std::size_t>(Cause::kL3));
  const double of_method =
      std::hypot(kMethodError * real(wait_ns),
                 kOverlapError * real(std::min(overlapped_ns, cpu_ns - std::min(cpu_ns, wait_ns))));
  const double error = std::hypot(kStandardErrorsIn95Percent * std::sqrt(variance), of_method,
                                  kUnjudgedError * real(unjudged_ns));
  return static_cast<std::uint64_t>(std::min(error, real(whole.cpu_ns)));
}

std::uint64_t WaitSum::error_of_part_ns(std::uint64_t part_ns) const {
  const WaitSum part{
      .wait_ns = part_ns,
      .squares_us2 = static_cast<std::uint64_t>(ratio_of(part_ns, wait_ns) * real(squares_us2))};
  return part.error_ns(*this);
}

Cause WaitSum::largest_cause() const {
  return wait_ns == 0 ? Cause::kNone
                      : static_cast<Cause>(std::ranges::max_element(causes) - causes.begin());
}

WaitVerdict judge_wait(const WaitSum& all) {
  const double wait = ratio_of(all.wait_ns, all.cpu_ns);
  const double error = ratio_of(all.error_ns(all), all.cpu_ns);
  if (all.ticks >= kEnoughTicks && wait < kSmallWait && wait + error < kSmallWaitWithError) {
    return WaitVerdict::kNotMemory;
  }
  if (all.ticks < kEnoughTicks && (wait < kSmallWait || wait - error < kSmallWait / 2)) {
    return WaitVerdict::kTooShort;
  }
  return wait < kSmallWait && error > kSmallWait ? WaitVerdict::kUnsure : WaitVerdict::kWaits;
}

}  // namespace memprof::access
