#include "memprof/views/c2c/contention.h"

#include <algorithm>
#include <array>
#include <memory>
#include <tuple>

#include "gather.h"
#include "line_details.h"

namespace memprof::c2c {
namespace {

// A line that may be shown.
struct Candidate {
  LineId id = 0;
  Doubt doubt = Doubt::kNone;
  std::uint64_t touches = 0;  // at any time
  Sums sums;
  std::uint64_t ranked_snoops = 0;
  std::uint64_t shared_sum = 0;
};

std::uint64_t ranked_snoops(const SnoopCounts& snoops, Ranking ranking) {
  const std::array<std::uint64_t, 5> by_ranking{0, snoops.hitm(), snoops.local_hitm,
                                                snoops.remote_hitm, snoops.peer()};
  return by_ranking.at(static_cast<std::size_t>(ranking));
}

bool is_contended_or_may_be(Doubt doubt) {
  return doubt != Doubt::kNoWriter && doubt != Doubt::kInTurns;
}

bool is_worse(const Candidate& left, const Candidate& right) {
  const auto gravity = [](const Candidate& line) {
    return std::tuple(line.doubt == Doubt::kNone, is_contended_or_may_be(line.doubt),
                      line.ranked_snoops, line.sums.amount, line.shared_sum, line.sums.weight,
                      line.sums.bursts, ~line.id);
  };
  return gravity(left) > gravity(right);
}

void count_line(LineCount& count, const Sums& sums) {
  ++count.lines;
  count.sums.add(sums);
}

void add_counts(LineCount& count, const LineCount& other) {
  count.lines += other.lines;
  count.sums.add(other.sums);
}

// The worst lines so far, and counts of the others. Each worker has one.
class alignas(128) Shortlist {
 public:
  Shortlist(const Options& options, const Contention& totals)
      : options_(options), totals_(totals) {}

  void add(const Candidate& line) {
    if (!options_.show_all && !is_contended_or_may_be(line.doubt)) {
      count_line(line.doubt == Doubt::kNoWriter ? without_writer_ : in_turns_, line.sums);
    } else if (totals_.cost_share(line.sums) < options_.limits.least_percent / 100) {
      count_line(beyond_limit_, line.sums);
    } else {
      lines_.push_back(line);
      if (lines_.size() >= next_trim_) {
        trim();
      }
    }
  }

  void merge(const Shortlist& other) {
    lines_.insert(lines_.end(), other.lines_.begin(), other.lines_.end());
    add_counts(beyond_limit_, other.beyond_limit_);
    add_counts(without_writer_, other.without_writer_);
    add_counts(in_turns_, other.in_turns_);
  }

  // Worst first.
  std::vector<Candidate> finish(Contention& contention) {
    trim();
    std::ranges::sort(lines_, is_worse);
    contention.beyond_limit = beyond_limit_;
    contention.without_writer = without_writer_;
    contention.in_turns = in_turns_;
    return std::move(lines_);
  }

 private:
  static constexpr std::size_t kLinesBetweenTrims = 1024;

  void trim() {
    const auto judged =
        static_cast<std::uint64_t>(std::ranges::count(lines_, Doubt::kNone, &Candidate::doubt));
    const std::uint64_t doubtful = std::min(lines_.size() - judged, options_.most_doubtful_lines);
    const auto end = lines_.begin() + static_cast<std::ptrdiff_t>(
                                          std::min(options_.limits.most_rows, judged + doubtful));
    std::ranges::nth_element(lines_, end, is_worse);
    std::for_each(end, lines_.end(),
                  [&](const Candidate& line) { count_line(beyond_limit_, line.sums); });
    lines_.erase(end, lines_.end());
    next_trim_ = 2 * lines_.size() + kLinesBetweenTrims;
  }

  const Options& options_;
  const Contention& totals_;
  std::vector<Candidate> lines_;
  std::size_t next_trim_ = kLinesBetweenTrims;
  LineCount beyond_limit_;
  LineCount without_writer_;
  LineCount in_turns_;
};

Sums sum_line(LineTouches touches, std::span<const timeline::Range> episodes) {
  Tally tally;
  for (const std::span<Touch> some : {touches.evidence(), touches.time_only()}) {
    std::ranges::for_each(keep_during(some, episodes), [&](const Touch& each) { tally.add(each); });
  }
  std::ranges::for_each(touches.all, [&](const Touch& each) { tally.add_amount(each); });
  return tally.sums();
}

struct Search {
  query::Query& query;
  Options options;
  std::function<void(Contention)> then;
  Census census;
  std::vector<Shortlist> lists;
  std::vector<Candidate> ranked;
  std::vector<std::pair<LineId, std::size_t>> ranks;
  Sites sites;
  Contention contention;
};

void describe_lines(const std::shared_ptr<Search>& search) {
  std::vector<std::uint64_t> bin_sizes(kBinCount);
  for (const Candidate& line : search->ranked) {
    bin_sizes[bin_of(line.id)] += line.touches;
    search->ranks.emplace_back(line.id, search->ranks.size());
  }
  std::ranges::sort(search->ranks);
  std::vector<LineId> ids(search->ranks.size());
  std::ranges::transform(search->ranks, ids.begin(), &std::pair<LineId, std::size_t>::first);
  search->contention.lines.resize(ids.size());
  for_each_line(
      search->query,
      {search->contention.line_size, bin_sizes, &search->sites, ids,
       search->options.samples_in_memory},
      [search](unsigned /*worker*/, LineTouches touches) {
        const std::size_t rank =
            std::ranges::lower_bound(search->ranks,
                                     std::pair(touches.all.front().line, std::size_t{0}))
                ->second;
        search->contention.lines[rank] =
            describe_line(touches, screen_line(touches.evidence(), search->census).value(),
                          search->ranked[rank].sums, search->census, search->sites,
                          search->query.analysis().names());
      },
      [search] {
        // A closer look may have found too little for a verdict.
        std::ranges::stable_partition(search->contention.lines,
                                      [](const Line& line) { return line.doubt == Doubt::kNone; });
        search->then(std::move(search->contention));
      });
}

void rank_lines(const std::shared_ptr<Search>& search) {
  search->lists = std::vector(search->query.analysis().workers(),
                              Shortlist(search->options, search->census.totals));
  for_each_line(
      search->query,
      {.line_size = search->contention.line_size,
       .bin_sizes = search->census.bin_sizes,
       .touches_in_memory = search->options.samples_in_memory},
      [search](unsigned worker, LineTouches touches) {
        if (const auto screening = screen_line(touches.evidence(), search->census)) {
          const Sums sums = sum_line(touches, screening->episodes.whole);
          search->lists[worker].add({touches.all.front().line, screening->doubt, touches.all.size(),
                                     sums, ranked_snoops(sums.snoops, search->options.ranking),
                                     search->contention.shared_sum(sums)});
        }
      },
      [search] {
        for (const Shortlist& other : std::span(search->lists).subspan(1)) {
          search->lists.front().merge(other);
        }
        search->ranked = search->lists.front().finish(search->contention);
        describe_lines(search);
      });
}

}  // namespace

std::string_view verdict_name(Verdict verdict) {
  constexpr auto kNames = std::to_array<std::string_view>({"false", "true", "mixed", "unknown"});
  return kNames.at(static_cast<std::size_t>(verdict));
}

std::uint64_t Contention::shared_sum(const Sums& sums) const {
  return share_of == ShareOf::kPeriod   ? sums.period
         : share_of == ShareOf::kWeight ? sums.weight
                                        : sums.samples;
}

double Contention::cost_share(const Sums& sums) const {
  const auto share = [](std::uint64_t part, std::uint64_t whole) {
    return static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(whole, 1));
  };
  if (has_wait()) {
    return share(sums.amount, cpu_ns);
  }
  return all.amount != 0 ? share(sums.amount, all.amount) : share(sums.samples, all.samples);
}

void find_contention(query::Query& query, const Options& options,
                     std::function<void(Contention)> then) {
  const std::shared_ptr<Search> search(new Search{query, options, std::move(then)});
  take_census(query, options, [search](Census census) {
    search->contention = census.totals;
    search->census = std::move(census);
    rank_lines(search);
  });
}

ContendedLines::ContendedLines(query::Analysis& analysis, const Contention& contention)
    : contention_(contention), finder_(analysis.profile().timeline(), contention.line_size) {
  for (const Line& line : contention.lines) {
    indexes_.emplace_back(line.id, indexes_.size());
  }
  std::ranges::sort(indexes_);
}

std::optional<std::size_t> ContendedLines::find(const access::Access& access) {
  const auto place = finder_.find(access);
  if (!place) {
    return std::nullopt;
  }
  const auto entry = std::ranges::lower_bound(indexes_, std::pair(place->line, std::size_t{0}));
  if (entry == indexes_.end() || entry->first != place->line) {
    return std::nullopt;
  }
  const std::vector<timeline::Range>& episodes = contention_.lines[entry->second].episodes;
  const auto episode = std::ranges::lower_bound(episodes, access.time, {}, &timeline::Range::last);
  return episode != episodes.end() && episode->first <= access.time ? std::optional(entry->second)
                                                                    : std::nullopt;
}

}  // namespace memprof::c2c
