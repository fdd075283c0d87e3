#include "memprof/views/c2c/contention.h"

#include <algorithm>
#include <array>
#include <memory>
#include <tuple>

#include "collecting/gather.h"
#include "collecting/line_finder.h"
#include "judging/judgement.h"
#include "memprof/base/error.h"

// The search takes two passes over the samples.
//
//   1. One collector sums up the whole run, and notes when each thread was running. Another keeps a
//      few bytes of every sample, by line. Each line is then screened, and the worst are ranked.
//   2. Only the samples of those lines are gathered again, with their instructions, objects and
//      fields, which would cost too much for all. Each of them then gets its verdict and advice.
//
// Either is repeated for parts of the lines if their samples do not fit in memory.
namespace memprof::c2c {
namespace {

// A line that may be shown.
struct ScreenedLine {
  LineId id{};
  Doubt doubt = Doubt::kNone;
  std::uint64_t samples = 0;  // at any time
  SampleSums sums;
  std::uint64_t ranked_snoops = 0;
  std::uint64_t shared_sum = 0;
};

std::uint64_t ranked_snoops(const SnoopCounts& snoops, RankBy ranking) {
  const std::array<std::uint64_t, 5> by_ranking{0, snoops.hitm(), snoops.local_hitm,
                                                snoops.remote_hitm, snoops.peer()};
  return by_ranking.at(static_cast<std::size_t>(ranking));
}

bool is_contended_or_may_be(Doubt doubt) {
  return doubt != Doubt::kNoWriter && doubt != Doubt::kInTurns;
}

bool is_worse(const ScreenedLine& left, const ScreenedLine& right) {
  const auto gravity = [](const ScreenedLine& line) {
    return std::tuple(line.doubt == Doubt::kNone, is_contended_or_may_be(line.doubt),
                      line.ranked_snoops, line.sums.amount, line.shared_sum, line.sums.weight,
                      line.sums.bursts, ~index_of(line.id));
  };
  return gravity(left) > gravity(right);
}

SampleSums sum_line(const GatheredLine& line, std::span<const timeline::Range> episodes) {
  SampleAdder adder;
  for (const LineSamples samples : {line.evidence(), line.time_only()}) {
    auto episode = episodes.begin();
    for (const LineSample& sample : samples) {
      while (episode->last < sample.time && episode + 1 != episodes.end()) {
        ++episode;
      }
      if (episode->contains(sample.time)) {
        adder.add(sample);
      }
      adder.sums.amount += sample.amount;
    }
  }
  return adder.sums;
}

// The worst lines so far, and counts of the others. Each worker has one.
class alignas(128) Shortlist {
 public:
  Shortlist(const Options& options, const RunSummary& summary)
      : options_(options), totals_(summary.totals), screener_(summary) {}

  void add(const GatheredLine& gathered) {
    const Screening* const screening = screener_.screen(gathered.evidence());
    if (screening == nullptr) {
      return;
    }
    const SampleSums sums = sum_line(gathered, screening->episodes.whole);
    const ScreenedLine line{gathered.id,
                            screening->doubt,
                            gathered.all.size(),
                            sums,
                            ranked_snoops(sums.snoop_events, options_.ranking),
                            totals_.shared_sum(sums)};
    if (!options_.show_all && !is_contended_or_may_be(line.doubt)) {
      (line.doubt == Doubt::kNoWriter ? without_writer_ : in_turns_).add({1, sums});
    } else if ((worst_left_out_ && !is_worse(line, *worst_left_out_)) ||
               totals_.cost_share(sums) < options_.limits.least_percent / 100) {
      beyond_limit_.add({1, sums});
    } else {
      lines_.push_back(line);
      if (lines_.size() >= next_trim_) {
        trim();
      }
    }
  }

  // Gives the worst lines of all the lists, worst first, and counts the others in `contention`.
  static std::vector<ScreenedLine> merge(std::span<Shortlist> lists, Contention& contention) {
    Shortlist& first = lists.front();
    for (const Shortlist& other : lists.subspan(1)) {
      first.lines_.insert(first.lines_.end(), other.lines_.begin(), other.lines_.end());
    }
    first.trim();
    for (const Shortlist& list : lists) {
      contention.beyond_limit.add(list.beyond_limit_);
      contention.without_writer.add(list.without_writer_);
      contention.in_turns.add(list.in_turns_);
    }
    std::ranges::sort(first.lines_, is_worse);
    return std::move(first.lines_);
  }

 private:
  static constexpr std::size_t kLinesBetweenTrims = 1024;

  void trim() {
    const auto judged =
        static_cast<std::uint64_t>(std::ranges::count(lines_, Doubt::kNone, &ScreenedLine::doubt));
    const std::uint64_t doubtful = std::min(lines_.size() - judged, options_.most_doubtful_lines);
    const auto end = lines_.begin() + static_cast<std::ptrdiff_t>(
                                          std::min(options_.limits.most_rows, judged + doubtful));
    std::ranges::nth_element(lines_, end, is_worse);
    if (end != lines_.end()) {
      worst_left_out_ = *end;
    }
    std::for_each(end, lines_.end(),
                  [&](const ScreenedLine& line) { beyond_limit_.add({1, line.sums}); });
    lines_.erase(end, lines_.end());
    next_trim_ = 2 * lines_.size() + kLinesBetweenTrims;
  }

  const Options& options_;
  const Contention& totals_;
  Screener screener_;
  std::vector<ScreenedLine> lines_;
  std::optional<ScreenedLine> worst_left_out_;
  std::size_t next_trim_ = kLinesBetweenTrims;
  LineCount beyond_limit_;
  LineCount without_writer_;
  LineCount in_turns_;
};

template <typename Lines>
LineIndex index_by_id(const Lines& lines) {
  LineIndex index(10);  // nearly every look-up misses, and should do so at its first slot
  for (std::size_t place = 0; place < lines.size(); ++place) {
    index.get(index_of(lines[place].id), [&] { return place; });
  }
  return index;
}

// The callbacks that wait in the query keep it alive.
class LineSearch : public std::enable_shared_from_this<LineSearch> {
 public:
  LineSearch(query::Query& query, const Options& options, std::function<void(Contention)> then)
      : query_(query), options_(options), then_(std::move(then)) {}

  void screen_all_lines() {
    const std::uint32_t line_size = line_size_of(query_.profile(), options_.pair_lines);
    summarize_run(query_, line_size, summary_);
    lists_ = std::vector(query_.analysis().workers(), Shortlist(options_, summary_));
    gather_lines(query_, {.line_size = line_size,
                          .most_bytes = options_.most_sample_bytes,
                          .on_line = [this](unsigned worker,
                                            const GatheredLine& line) { lists_[worker].add(line); },
                          .then = [self = shared_from_this()] { self->describe_worst_lines(); }});
  }

 private:
  void describe_worst_lines() {
    ranked_ = Shortlist::merge(lists_, summary_.totals);
    lists_.clear();
    if (ranked_.empty()) {
      finish();
      return;
    }
    ranks_ = index_by_id(ranked_);
    lines_.resize(ranked_.size());
    gather_lines(
        query_,
        {.line_size = summary_.totals.line_size,
         .most_bytes = options_.most_sample_bytes / 4,  // the contexts need the rest
         .lines = &ranks_,
         .contexts = &contexts_,
         .ticks = &summary_.ticks,
         .on_line = [this](unsigned /*worker*/, const GatheredLine& line) { describe(line); },
         .then = [self = shared_from_this()] { self->finish(); }});
  }

  void describe(const GatheredLine& line) {
    const std::size_t rank = *ranks_.find(index_of(line.id));
    Screener screener(summary_);
    const Screening* const screening = screener.screen(line.evidence());
    if (screening != nullptr && line.all.size() == ranked_[rank].samples) {
      lines_[rank] =
          describe_line(line, *screening, sum_line(line, screening->episodes.whole), summary_,
                        contexts_, query_.analysis().names(), options_.code_keys);
    }
  }

  void finish() {
    if (std::ranges::any_of(lines_, [](const SharedLine& line) { return line.offsets.empty(); })) {
      throw Error(query_.profile().recording().name() + " changed while it was being read",
                  "try again when its recorder has finished");
    }
    // A closer look may have found too little for a verdict.
    std::ranges::stable_partition(
        lines_, [](const SharedLine& line) { return line.doubt == Doubt::kNone; });
    // It may also have found the writers that the first pass could only suspect.
    if (!lines_.empty() && lines_.front().doubt == Doubt::kNone) {
      summary_.totals.cannot_judge.reset();
    }
    summary_.totals.code_keys = options_.code_keys;
    summary_.totals.lines = std::move(lines_);
    then_(std::move(summary_.totals));
  }

  query::Query& query_;
  Options options_;
  std::function<void(Contention)> then_;
  RunSummary summary_;
  std::vector<Shortlist> lists_;
  std::vector<ScreenedLine> ranked_;
  LineIndex ranks_;
  ContextTable contexts_;
  std::vector<SharedLine> lines_;
};

}  // namespace

std::string_view sharing_name(Sharing verdict) {
  constexpr auto kNames = std::to_array<std::string_view>({"false", "true", "mixed", "unknown"});
  return kNames.at(static_cast<std::size_t>(verdict));
}

void SampleSums::add(const SampleSums& other) {
  samples += other.samples;
  bursts += other.bursts;
  weight += other.weight;
  scaled_weight += other.scaled_weight;
  period += other.period;
  amount += other.amount;
  snoops.add(other.snoops);
  snoop_events.add(other.snoop_events);
}

void SnoopCounts::add(const SnoopCounts& other) {
  local_hitm += other.local_hitm;
  remote_hitm += other.remote_hitm;
  local_peer += other.local_peer;
  remote_peer += other.remote_peer;
}

std::uint64_t Contention::shared_sum(const SampleSums& sums) const {
  return std::array{sums.samples, sums.weight, sums.period, sums.scaled_weight}.at(
      static_cast<std::size_t>(share_of));
}

double Contention::cost_share(const SampleSums& sums) const {
  const auto share = [](std::uint64_t part, std::uint64_t whole) {
    return static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(whole, 1));
  };
  if (has_wait()) {
    return share(sums.amount, cpu_ns);
  }
  return all.amount != 0 ? share(sums.amount, all.amount)
                         : share(shared_sum(sums), shared_sum(all));
}

void find_contention(query::Query& query, const Options& options,
                     std::function<void(Contention)> then) {
  std::make_shared<LineSearch>(query, options, std::move(then))->screen_all_lines();
}

LineLookup make_line_lookup(query::Analysis& analysis, const Contention& contention) {
  return [&lines = contention.lines, index = index_by_id(contention.lines),
          finder = LineFinder(analysis, contention.line_size)](
             const access::Access& access) mutable -> std::optional<std::size_t> {
    const auto place = finder.find(access);
    const std::size_t* const line = place ? index.find(index_of(place->line)) : nullptr;
    if (line == nullptr) {
      return std::nullopt;
    }
    const std::vector<timeline::Range>& episodes = lines[*line].episodes;
    const auto episode =
        std::ranges::lower_bound(episodes, access.time, {}, &timeline::Range::last);
    return episode != episodes.end() && episode->first <= access.time ? std::optional(*line)
                                                                      : std::nullopt;
  };
}

}  // namespace memprof::c2c
