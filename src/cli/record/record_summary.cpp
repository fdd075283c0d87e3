#include "record_summary.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <iterator>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/text.h"
#include "memprof/caveats/losses.h"
#include "memprof/caveats/probe.h"
#include "memprof/caveats/provenance.h"
#include "memprof/channel/names.h"
#include "memprof/decode/timer_gaps.h"

namespace memprof::cli {
namespace {

using backend::EventRole;
using backend::PlannedEvent;
using perfdata::LossCause;

struct SummaryLines {
  std::vector<SummaryLine> all;

  void detail(std::string text) { all.push_back({std::move(text), SummaryLine::Kind::kDetail}); }
  void note(std::string text) { all.push_back({std::move(text), SummaryLine::Kind::kNote}); }
  void warn(std::string text) { all.push_back({std::move(text), SummaryLine::Kind::kWarning}); }
};

const PlannedEvent& first_sampler(const backend::EventPlan& plan) {
  const auto found = std::ranges::find_if(plan.events, [](const PlannedEvent& event) {
    return event.role != EventRole::kTracks && event.role != EventRole::kCounts &&
           event.role != EventRole::kBursts;
  });
  return found != plan.events.end() ? *found : plan.events.front();
}

std::string_view code_text(const backend::EventPlan& plan, const abi::EventAttr& attr) {
  if (attr.exclude_kernel || plan.only_mode == abi::CpuMode::kUser) {
    return "user code";
  }
  return attr.exclude_user || plan.only_mode ? "kernel code" : "user and kernel code";
}

std::string sampled_text(const backend::EventPlan& plan) {
  const abi::EventAttr& attr = first_sampler(plan).attr;
  // The timer finds no accesses in kernel code.
  const bool only_time = first_sampler(plan).role == EventRole::kTimerTicks && attr.exclude_user;
  return fmt::format(
      "sampled {} in {}, with the {} backend {}{}{}",
      only_time ? "CPU time" : abi::accesses_text(plan.types), code_text(plan, attr), plan.backend,
      attr.freq ? fmt::format("at {} Hz", with_commas(attr.sample_period))
                : fmt::format("at a period of {}", with_commas(attr.sample_period)),
      plan.agent.ticks_per_burst > 1
          ? fmt::format(" (a burst at 1 tick in {})", plan.agent.ticks_per_burst)
          : "",
      plan.ldlat_cycles ? fmt::format(" and a latency threshold of {} {}", *plan.ldlat_cycles,
                                      plan.agent.probe ? "clock ticks" : "cycles")
                        : "");
}

void add_missing_addresses(const capture::RecordingTotals& totals, SummaryLines& lines) {
  std::vector<std::pair<std::uint64_t, std::string_view>> reasons;
  std::uint64_t missing = 0;
  for (const decode::TimerGapName& name : decode::kTimerGapNames) {
    const auto found = totals.counts.no_address.find(std::string(name.key));
    if (found != totals.counts.no_address.end()) {
      reasons.emplace_back(found->second, name.phrase);
      missing += found->second;
    }
  }
  if (missing == 0) {
    return;
  }
  std::ranges::sort(reasons, std::greater());
  const std::string total = with_commas(missing);
  lines.detail(
      fmt::format("{} ({:.1f}%) {} no data address:", counted(missing, "sample"),
                  100.0 * static_cast<double>(missing) / static_cast<double>(totals.samples),
                  missing == 1 ? "has" : "have"));
  for (const auto& [count, phrase] : reasons) {
    lines.detail(fmt::format("  {:>{}} {}", with_commas(count), total.size(), phrase));
  }
}

void add_bursts(const capture::RecordingTotals& totals, SummaryLines& lines) {
  if (caveats::many_bursts_fell_short(totals.agent_notes.bursts)) {
    lines.detail(caveats::bursts_clause(totals.agent_notes.bursts));
  }
  if (const auto cold = caveats::cold_bursts_clause(totals.agent_notes.bursts)) {
    lines.warn(*cold);
  }
  const std::vector<std::string> losses = caveats::agent_loss_clauses(totals.agent_notes.bursts);
  for (const std::string& clause : losses) {
    lines.warn(clause);
  }
  if (const auto clause = caveats::new_mappings_clause(totals.agent_notes.bursts);
      clause && std::ranges::count(losses, *clause) == 0) {
    lines.detail(*clause);
  }
}

void add_agent_warnings(const capture::RecordingTotals& totals, bool probe, SummaryLines& lines) {
  constexpr std::size_t kProgramsNamed = 5;
  const std::vector<caveats::UnsampledClause> unsampled =
      caveats::unsampled_clauses(totals.agent_notes, kProgramsNamed);
  for (const caveats::UnsampledClause& clause : unsampled) {
    if (probe) {
      lines.warn(clause.under_probe());
    } else {
      lines.note("no allocations tracked: " + clause.text);
    }
  }
  if (probe && totals.programs_with_agent == 0 && unsampled.empty()) {
    lines.warn(
        "the agent never started in the command; if that ran, try --backend timer, which "
        "loads nothing into it");
  } else if (probe && !std::ranges::all_of(unsampled, &caveats::UnsampledClause::has_timer)) {
    lines.note(
        "--backend timer samples every process from its start, but measures no latency or level");
  }
  const std::string_view generates =
      find_name(channel::kUnsampledReasonNames, channel::UnsampledReason::kGeneratedCode)->key;
  if (probe && std::ranges::count(totals.agent_notes.unsampled, generates,
                                  &perfdata::UnsampledProcess::reason) != 0) {
    lines.note(
        "for cache levels in generated code, pass --backend probe, unless that code makes system "
        "calls of its own");
  }
}

void add_heap(const perfdata::HeapSummary& heap, SummaryLines& lines) {
  if (heap.skipped_allocations > 0) {
    lines.detail(fmt::format("skipped {} of {} to keep the cost down; --all-allocations skips none",
                             with_commas(heap.skipped_allocations),
                             counted(heap.allocations, "allocation")));
  }
  if (heap.own_allocators > 0) {
    lines.note(fmt::format(
        "{} had a malloc linked into the executable that could not be followed, or only at too "
        "high a cost; for heap names, link the allocator as a shared library",
        counted(heap.own_allocators, "program")));
  }
}

// `option` is as much of the -m option as comes before the size.
std::string more_room(std::string_view option, std::uint64_t bytes, bool shrunk) {
  const std::uint64_t mib =
      std::clamp<std::uint64_t>(4 * bytes, 1 << 20, capture::kMaxRingBytes) >> 20;
  return fmt::format("{}{}M{}", option, mib, shrunk ? " with a higher ulimit -l" : "");
}

void add_losses(const FinishedRecording& recording, SummaryLines& lines) {
  const capture::RecordingTotals& totals = recording.totals;
  if (totals.was_cut_off) {
    lines.warn(
        "the kernel stopped the sampling early, as it does when a setuid program starts; "
        "run memprof as root (sudo memprof record ..., not memprof record sudo ...)");
  }
  const std::string types(abi::access_types_text(recording.plan.types));
  const caveats::LossRemedies remedies{
      .has_hardware = recording.plan.has_hardware(),
      .types = types,
      .slower = first_sampler(recording.plan).attr.freq ? "a lower -F" : "a higher -c",
      .more_room = more_room("-m ", totals.ring_sizes.data, totals.rings_shrunk),
      .more_trace_room = more_room("-m ,", totals.ring_sizes.aux, totals.rings_shrunk)};
  for (const table::Caveat& loss : caveats::loss_summary(totals.losses, remedies)) {
    if (loss.severity == table::Severity::kWarning) {
      lines.warn(loss.text);
    } else {
      lines.detail(loss.text);
    }
  }
}

void add_unsampled_children(const FinishedRecording::BusyChildren& children, SummaryLines& lines) {
  constexpr std::size_t kChildrenNamed = 3;
  std::vector<std::string> names;
  std::chrono::duration<double> cpu_time{};
  for (const auto& child : children) {
    cpu_time += child.cpu_time;
    if (names.size() < kChildrenNamed) {
      names.push_back(fmt::format("{} (pid {})", child.name, child.pid));
    }
  }
  if (!children.empty()) {
    lines.warn(fmt::format(
        "not sampled: {}{}, which the target had started before memprof attached, used {:.2f} s of "
        "CPU time; add --children",
        fmt::join(names, ", "),
        names.size() < children.size() ? fmt::format(" and {} more", children.size() - names.size())
                                       : "",
        cpu_time.count()));
  }
}

void explain_emptiness(const FinishedRecording& recording, SummaryLines& lines) {
  const capture::RecordingTotals& totals = recording.totals;
  if (totals.never_sampled) {
    lines.note(
        fmt::format("the recording ended before the delay of -D {} had passed: give a shorter one, "
                    "in milliseconds",
                    recording.delay.count()));
  } else if (const std::uint64_t unwanted =
                 totals.losses[LossCause::kOtherType] + totals.losses[LossCause::kOtherMode];
             unwanted != 0) {
    lines.note(
        fmt::format("the options left out all {} that were taken", counted(unwanted, "sample")));
  } else if (!totals.was_cut_off && totals.agent_notes.unsampled.empty() &&
             recording.unsampled_children.empty()) {
    lines.note("samples are taken only while a program runs on a CPU: record a longer run");
  }
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("_-+./,:@").find(letter) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) {
    return text;
  }
  std::string quoted = "'";
  for (const char letter : text) {
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return quoted + '\'';
}

}  // namespace

std::string survivors_line(const std::vector<host::LiveProcess>& survivors) {
  const host::LiveProcess& first = survivors.front();
  const bool is_alone = survivors.size() == 1;
  return fmt::format(
      "{} (pid {}){} outlived the command, and {} no longer recorded; have the command wait, or "
      "attach with -p",
      first.name, first.pid, is_alone ? "" : fmt::format(" and {} more", survivors.size() - 1),
      is_alone ? "is" : "are");
}

std::string report_command_for(const std::string& path) {
  return path == "perf.data" ? "memprof report" : "memprof report -i " + shell_word(path);
}

std::vector<SummaryLine> recording_shortfalls(const FinishedRecording& recording) {
  const capture::RecordingTotals& totals = recording.totals;
  SummaryLines lines;
  const bool probe = recording.plan.agent.probe;
  if (probe) {
    add_bursts(totals, lines);
  } else {
    add_missing_addresses(totals, lines);
  }
  if (!recording.plan.agent.path.empty()) {
    add_agent_warnings(totals, probe, lines);
  }
  if (totals.not_memory > 0) {
    lines.detail(fmt::format("{} fell on operations that access no memory",
                             counted(totals.not_memory, "sample")));
  }
  add_heap(totals.heap, lines);
  add_losses(recording, lines);
  add_unsampled_children(recording.unsampled_children, lines);
  if (const auto unticked = caveats::unticked_clause(totals.counts.command, totals.agent_notes)) {
    lines.warn(*unticked);
  }
  if (const auto ending = caveats::ending_clause(totals.counts.command)) {
    lines.note(*ending);
  }
  return std::move(lines.all);
}

std::vector<SummaryLine> record_summary(const FinishedRecording& recording,
                                        const capture::OutputFile& output,
                                        std::uint64_t bytes_written) {
  const capture::RecordingTotals& totals = recording.totals;
  const bool traces = first_sampler(recording.plan).role == EventRole::kSpeTrace;
  SummaryLines lines;
  lines.detail(fmt::format("{}: {} in {:.2f} s", sampled_text(recording.plan),
                           size_text(bytes_written), recording.elapsed.count()));
  std::ranges::move(recording_shortfalls(recording), std::back_inserter(lines.all));
  const bool is_empty = totals.samples + totals.trace_bytes == 0;
  lines.note(fmt::format(
      "wrote {} to {}{}",
      traces ? size_text(totals.trace_bytes) + " of trace" : counted(totals.samples, "sample"),
      output.name(),
      is_empty || output.is_stream() ? "" : "; next: " + report_command_for(output.name())));
  if (is_empty) {
    explain_emptiness(recording, lines);
  }
  return std::move(lines.all);
}

}  // namespace memprof::cli
