#include "collecting/run_summary.h"

#include <algorithm>

#include <fmt/format.h>

#include "collecting/evidence.h"
#include "collecting/line_finder.h"
#include "memprof/base/text.h"

namespace memprof::c2c {
namespace {

struct RunCounter {
  EvidenceReader evidence;
  SampledSlots slots;
  TickPlaces ticks;
  Contention totals;
  std::uint64_t source_bits = 0;  // those that any sample's data_src has
  std::uint64_t time_bits = 0;    // likewise
  timeline::Range periods = timeline::Range::inverted();

  void add(query::KeyReader& reader, access::Batch batch) {
    for (const access::Access& access : batch) {
      totals.all.amount += access.amount;
      totals.cpu_ns += access.cpu_ns;
      if (evidence.has_only_ticks() && evidence.is_clock(access)) {
        ticks.add(access.tid, access.ip);
      }
      if (!evidence.counts(access)) {
        continue;
      }
      const std::uint8_t flags = evidence.flags(reader, access);
      source_bits |= own_source(access);
      time_bits |= access.time;
      ++totals.all.samples;
      totals.all.weight += access.weight;
      totals.all.period += evidence.period(access);
      totals.all.scaled_weight += access.weight * evidence.period(access);
      periods.widen_to({access.occurrences, access.occurrences});
      count_snoop(totals.all.snoops, flags);
      slots.add(access.tid, access.time);
      if (LineFinder::has_line(access) && access.own_address() != 0) {
        ++totals.with_address;
        totals.reads += (flags & kReads) != 0 ? 1 : 0;
        totals.writes += (flags & kWrites) != 0 ? 1 : 0;
      } else if (evidence.has_only_ticks() && evidence.is_clock(access) && (flags & kWrites) != 0) {
        ++totals.unplaced_writes;
      }
    }
  }

  void merge(const RunCounter& other) {
    slots.merge(other.slots);
    ticks.merge(other.ticks);
    totals.all.add(other.totals.all);
    totals.cpu_ns += other.totals.cpu_ns;
    totals.with_address += other.totals.with_address;
    totals.reads += other.totals.reads;
    totals.writes += other.totals.writes;
    totals.unplaced_writes += other.totals.unplaced_writes;
    source_bits |= other.source_bits;
    time_bits |= other.time_bits;
    periods.widen_to(other.periods);
  }
};

// Why no store could be among the samples, with the remedy.
std::optional<std::string> why_no_stores(const access::Profile& profile,
                                         const query::Filter& filter) {
  if (filter.types == abi::AccessTypes::kLoads) {
    return "-t load leaves the stores out, and without a writer there is no contention to see. "
           "Leave out -t.";
  }
  const auto& settings = profile.recording().settings();
  if (settings && settings->types == abi::AccessTypes::kLoads) {
    return "no stores were recorded, and without a writer there is no contention to see. Record "
           "again without -t load.";
  }
  const auto lacks_stores = [&](const access::EventTraits& event) {
    return !event.reported || !event.samples_memory() || (event.is_tick && profile.has_levels()) ||
           event.direction == abi::AccessTypes::kLoads ||
           (event.ldlat_drops_stores && event.ldlat_cycles);
  };
  if (std::ranges::all_of(profile.events(), lacks_stores)) {
    return "no stores were recorded, and without a writer there is no contention to see. Record "
           "loads and stores with 'memprof c2c record', and on AMD without --ldlat.";
  }
  return std::nullopt;
}

void note_what_is_lacking(RunSummary& summary, bool has_times, const access::Profile& profile,
                          const query::Filter& filter) {
  Contention& totals = summary.totals;
  std::optional<std::string> why;
  const bool samples_memory =
      std::ranges::any_of(profile.events(), &access::EventTraits::samples_memory);
  if (totals.all.samples == 0) {
    why = totals.filtered != 0 ? "no sample passes the filters. Leave some out."
                               : "there are no samples. Record a longer run, or with a higher -F.";
  } else if (totals.with_address == 0) {
    why = samples_memory
              ? "no sample has both a data address and a thread. 'memprof report' says "
                "what they lack."
              : "no event here samples memory accesses. Record with 'memprof c2c record'.";
  } else if (auto no_stores = why_no_stores(profile, filter);
             no_stores && (samples_memory || totals.writes == 0)) {
    summary.lack = Lack::kStores;
    why = std::move(no_stores);
  } else if (!has_times) {
    summary.lack = Lack::kTimes;
    why =
        "the samples have no times, so nothing shows which threads ran at once. Record with "
        "'memprof c2c record'.";
  } else if (totals.writes == 0 && totals.unplaced_writes != 0) {
    why = unplaced_writes_text(totals);
  } else if (totals.writes == 0) {
    why =
        "no stores were sampled, and without a writer there is no contention to see. If the "
        "program writes shared data, record a longer run, or with a higher -F.";
  }
  if (why) {
    totals.cannot_judge = "Cannot judge sharing: " + *why;
  }
}

void describe_backend(Contention& totals, std::uint64_t source_bits, bool period_varies,
                      const access::Profile& profile) {
  const auto any_event = [&](auto has) { return std::ranges::any_of(profile.events(), has); };
  const bool is_clocked = any_event([&](const access::EventTraits& event) {
    return event.in_bursts || (event.is_clock && !(event.is_tick && profile.has_levels()));
  });
  totals.measure = profile.measure();
  if (is_clocked && totals.all.period != 0) {
    totals.share_of = ShareOf::kPeriod;
  } else if (totals.all.weight != 0) {
    totals.share_of = period_varies ? ShareOf::kScaledWeight : ShareOf::kWeight;
  } else {
    totals.share_of = period_varies ? ShareOf::kPeriod : ShareOf::kSamples;
  }
  totals.has_hitm = totals.all.snoops.hitm() != 0 ||
                    (any_event(&access::EventTraits::reports_hitm) && totals.reads != 0);
  // An Arm core whose data sources are not known reports no snoop of any kind.
  const bool has_snoops = (abi::DataSource::unpack(source_bits).snoop & ~abi::kSnoopUnknown) != 0;
  totals.has_peer = totals.all.snoops.peer() != 0 ||
                    (any_event(&access::EventTraits::may_report_peer) && has_snoops);
}

}  // namespace

std::string unplaced_writes_text(const Contention& totals) {
  return fmt::format(
      "a timer cannot tell the address of a write to thread-local data, or of a masked or "
      "scattered one, as in {} here. Record with a PMU, or with --backend probe if the program "
      "can take the agent.",
      counted(totals.unplaced_writes, "sample"));
}

std::optional<std::string> hidden_writes_warning(const Contention& contention) {
  constexpr std::uint64_t kLeastUnplacedPercent = 2;
  if (contention.threads < 2 ||
      contention.unplaced_writes * 100 < kLeastUnplacedPercent * contention.all.samples) {
    return std::nullopt;
  }
  return "Contention may be hidden: " + unplaced_writes_text(contention);
}

void summarize_run(query::Query& query, std::uint32_t line_size, RunSummary& summary) {
  query.collect(
      {.needs = query::Needs::kHistory, .every_tick = true},
      [&] { return RunCounter{EvidenceReader(query.profile())}; },
      [&, line_size](RunCounter counter) {
        summary.activity = Activity(std::move(counter.slots));
        summary.ticks = std::move(counter.ticks);
        Contention& totals = summary.totals = std::move(counter.totals);
        totals.line_size = line_size;
        totals.threads = summary.activity.thread_count();
        totals.counts = query.counts();
        totals.filtered = count_filtered(query);
        describe_backend(totals, counter.source_bits, counter.periods.first < counter.periods.last,
                         query.profile());
        note_what_is_lacking(summary, counter.time_bits != 0, query.profile(), query.filter());
      });
}

}  // namespace memprof::c2c
