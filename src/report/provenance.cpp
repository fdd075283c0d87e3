#include "memprof/report/provenance.h"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "memprof/base/text.h"
#include "memprof/report/command_run.h"
#include "memprof/report/probe_sentences.h"

namespace memprof::report {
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
  return backend_of(profile) == "probe" ? "ticks" : "cycles";
}

std::string describe_origin(const access::Profile& profile) {
  const perfdata::Recording& recording = profile.recording();
  const std::string backend = backend_of(profile);
  const std::string method = backend.empty() ? "" : fmt::format(" with the {} backend", backend);
  const auto& settings = recording.settings();
  if (!settings) {
    return fmt::format("{}: recorded by perf{}.", recording.name(), method);
  }
  const std::string_view types = settings->types == abi::AccessTypes::kLoads ? "loads"
                                 : settings->types == abi::AccessTypes::kStores
                                     ? "stores"
                                     : "loads and stores";
  // No tick in the kernel is tied to an access.
  const bool ticks_only = backend == "timer" && recording.events().front().attr.exclude_user;
  std::string target = settings->target.substr(0, kLongestCommandShown);
  std::ranges::replace(target, '\n', ' ');
  return fmt::format("{}: {} of {}{}, sampled{}.", recording.name(),
                     ticks_only ? "CPU time" : types, target,
                     target.size() < settings->target.size() ? ".." : "", method);
}

std::vector<std::string> loss_sentences(const access::Profile& profile,
                                        const access::SampleCounts& counts) {
  const access::Losses& losses = profile.history().losses;
  std::vector<std::string> sentences;
  const perfdata::CommandRun& run = profile.history().notes.counts.command;
  for (std::optional<std::string> clause : {ending_clause(run), unticked_clause(run)}) {
    if (clause) {
      clause->front() = static_cast<char>(std::toupper(clause->front()));
      sentences.push_back(*clause + '.');
    }
  }
  for (std::string clause : agent_loss_clauses(profile.history().notes.probe.bursts)) {
    clause.front() = static_cast<char>(std::toupper(clause.front()));
    sentences.push_back(clause + '.');
  }
  if (losses.in_full_rings != 0) {
    sentences.emplace_back(
        "Samples were lost in full buffers, which can skew the shares: record with a larger -m or "
        "a lower -F.");
  }
  if (const std::uint64_t dropped = losses.samples() - losses.in_full_rings; dropped != 0) {
    sentences.push_back(
        fmt::format("The kernel or the processor dropped {} though the buffers had room: record "
                    "with a lower -F or a higher -c.",
                    counted(dropped, "sample")));
  }
  if (losses.throttles != 0) {
    sentences.push_back(fmt::format("The kernel throttled sampling {}: record with a lower -F.",
                                    counted(losses.throttles, "time")));
  }
  std::vector<std::string> trace;
  const auto add = [&](std::uint64_t count, std::string_view phrase) {
    if (count != 0) {
      trace.push_back(fmt::format("{} {}", with_commas(count), phrase));
    }
  };
  add(losses.truncated_traces, "gaps from a full buffer (record with a larger -m)");
  add(losses.trace_collisions, "stretches with colliding samples (record with a larger -c)");
  add(counts.broken_spe_records, "incomplete records");
  if (!trace.empty()) {
    sentences.push_back(fmt::format("The trace has {}.", fmt::join(trace, ", ")));
  }
  return sentences;
}

}  // namespace memprof::report
