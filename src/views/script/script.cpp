// A file is in order of time only within each CPU's stretch of it. So a first pass notes, for each
// batch, the earliest clock in it or in any after it. The second turns samples into lines of codes,
// holds them back, and lets go of those that are no later than all that is still to come. Round
// markers promise something like this, but not every file has them, and a trace keeps to none.

#include "memprof/views/script.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <numeric>

#include <fmt/compile.h>
#include <fmt/format.h>

#include "memprof/access/wait.h"
#include "memprof/base/ordered_jobs.h"

namespace memprof::views {
namespace {

using access::Access;
using table::Cell;

constexpr std::string_view kKeysInText =
    "comm,pid,tid,cpu,op,mem,sym,dso,daddr,symbol_daddr,dso_daddr,object";
constexpr std::string_view kKeysForPrograms = "snoop,tlb,locked,blocked,phys_daddr";
constexpr std::size_t kDeepestStack = 255;  // with inlined functions
constexpr std::size_t kFewestToSort = 4096;
// So few stay in a core's cache while they are formatted.
constexpr std::size_t kLinesInJob = 256;
constexpr std::size_t kMostPendingJobs = 32;
// One reader cannot keep more of them busy.
constexpr unsigned kMostFormatters = 4;

// What a tick borrowed from another access makes sums right, but a line is read as a fact about
// one sample. The names of its code and data stay, and so does what its instruction does.
bool is_borrowed(const SortKey& key, const Access& access) {
  if (key.kind == query::ValueKind::kVirtualAddress) {
    return access.own_address() == 0;
  }
  return access.has_borrowed_source && key.timer_cannot_know() && key.name != "locked";
}

Cell time_cell(std::uint64_t time) {
  constexpr std::uint64_t kSecond = 1'000'000'000;
  std::array<char, 24> text;
  // The leading 1 gives the fraction its zeros, and then becomes the point.
  char* const point = fmt::format_to(text.data(), FMT_COMPILE("{}"), time / kSecond);
  char* const end = fmt::format_to(point, FMT_COMPILE("{}"), kSecond + time % kSecond);
  *point = '.';
  return time == 0 ? Cell() : std::string(text.data(), end);
}

// The columns of a listing, and how a sample gives the code of each.
class LineCoder {
 public:
  LineCoder(KeyReader& reader, const access::Profile& profile, Audience audience)
      : reader_(reader), events_(profile.events()), has_ticks_(profile.has_ticks()) {
    add_field({{"time", "Time"}, time_cell}, &Access::time);
    add_field(
        {{"event", "Event"}, [this](std::uint64_t event) { return events_[event].name; }, true},
        &Access::event);
    add_field({{"weight", "Latency"}, [](std::uint64_t weight) { return weight; }, true},
              &Access::weight);
    add_field({{"ip", "IP"}, [](std::uint64_t ip) { return table::Hex{ip}; }}, &Access::ip);
    add_keys(kKeysInText);
    if (audience == Audience::kPeople) {
      add_callers(profile);
      return;
    }
    add_keys(kKeysForPrograms);
    // Readers of CSV count columns, so each keeps the place where it first stood.
    if (profile.has_bursts()) {
      add_of_ticks("cpu_ns", &Access::cpu_ns);
    }
    add_callers(profile);
    if (profile.has_ticks() && !profile.has_bursts()) {
      add_of_ticks("cpu_ns", &Access::cpu_ns);
    }
    add_of_ticks("wait_ns", &Access::amount);
    const auto cause_cell = [](std::uint64_t cause) {
      return cause < access::kCauseCount ? Cell(std::string(access::kCauseNames.at(cause).key))
                                         : Cell();
    };
    add_field({{"cause"}, cause_cell, true},
              [](const Access& access) { return static_cast<std::uint64_t>(access.cause); });
    add_field({{"period"}, [](std::uint64_t period) { return period; }}, &Access::period);
    add_keys("region");
  }

  LineCoder(const LineCoder&) = delete;

  const std::vector<table::CodedColumn>& columns() const { return columns_; }
  void code(std::size_t column, access::Batch batch, query::Values out) const {
    coders_[column](batch, out);
  }

 private:
  // Call paths are a tree, so that a deep one costs only what it does not share with others.
  struct PathNode {
    std::uint32_t further = 0;
    access::NameId function = access::kNoName;
  };

  template <typename CodeOf>
  void add_field(table::CodedColumn column, CodeOf code_of) {
    columns_.push_back(std::move(column));
    coders_.emplace_back([code_of](access::Batch batch, query::Values out) {
      std::ranges::transform(batch, out.begin(), code_of);
    });
  }

  void add_of_ticks(std::string key, std::uint64_t Access::* field) {
    add_field({{std::move(key)}, [](std::uint64_t code) { return code == 0 ? Cell() : code - 1; }},
              [this, field](const Access& access) {
                return events_[access.event].is_tick ? access.*field + 1 : 0;
              });
  }

  void add_keys(std::string_view list) {
    for (const SortKey* const key : query::parse_sort_keys(list)) {
      columns_.push_back(
          {{std::string(key->name), std::string(key->title)},
           [this, key](std::uint64_t code) { return key->cell(code, reader_.names()); },
           key->fits_32_bits()});
      coders_.emplace_back([this, key](access::Batch batch, query::Values out) {
        key->extract(reader_, batch, out);
        for (std::size_t index = 0; has_ticks_ && index < batch.size(); ++index) {
          out[index] = is_borrowed(*key, batch[index]) ? 0 : out[index];
        }
      });
    }
  }

  void add_callers(const access::Profile& profile) {
    if (profile.has_call_chains()) {
      add_field({{"callers", "Callers"}, [this](std::uint64_t path) { return path_cell(path); }},
                [this](const Access& access) { return path_of(access); });
    }
  }

  std::uint32_t path_of(const Access& access) {
    std::array<access::NameId, kDeepestStack> names{};
    reader_.resolver().callers(access, names);
    if (names.back() != access::kNoName) {
      names.back() = reader_.resolver().cut_mark();
    }
    std::uint32_t path = 0;
    for (auto* name = std::ranges::find(names, access::kNoName); name-- != names.begin();) {
      path = path_ids_.get(std::uint64_t{path} << 32 | *name, [&] {
        const std::scoped_lock lock(paths_mutex_);
        paths_.push_back({path, *name});
        return static_cast<std::uint32_t>(paths_.size() - 1);
      });
    }
    return path;
  }

  Cell path_cell(std::uint64_t path) const {
    const std::scoped_lock lock(paths_mutex_);
    std::string text;
    for (; path != 0; path = paths_[path].further) {
      text.append(text.empty() ? "" : " <- ").append(reader_.names()[paths_[path].function].text);
    }
    return text.empty() ? Cell() : std::move(text);
  }

  KeyReader& reader_;
  std::span<const access::EventTraits> events_;
  bool has_ticks_;
  std::vector<table::CodedColumn> columns_;
  std::vector<std::function<void(access::Batch, query::Values)>> coders_;
  mutable std::mutex paths_mutex_;  // cells are made by the threads that format
  std::vector<PathNode> paths_{PathNode{}};
  Memo<std::uint32_t> path_ids_;
};

// The lines that are held back. Only their clocks are sorted, and their codes stay where they are.
// Those that it lets go are formatted by other threads while it reads on.
class LineQueue {
 public:
  LineQueue(const LineCoder& coder, std::uint64_t limit, unsigned workers, LineOutput output)
      : coder_(coder),
        width_(coder.columns().size()),
        lines_left_(limit),
        formatters_(workers, output.format),
        write_(std::move(output.write)),
        jobs_(workers, kMostPendingJobs) {}

  bool is_done() const { return lines_left_ == 0; }
  // Waiting until the pile has doubled keeps the sorting at n log n in all.
  bool has_enough_to_sort() const { return held_.size() >= 2 * left_held_ + kFewestToSort; }

  void add(access::Batch batch) {
    for (const Access& access : batch) {
      if (free_.empty()) {
        free_.push_back(codes_.size());
        codes_.resize(codes_.size() + width_);
      }
      held_.push_back({access.clock, free_.back()});
      prefetch(held_.back());
      free_.pop_back();
    }
    const auto added = std::span(held_).last(batch.size());
    std::array<std::uint64_t, access::kBatchSize> codes;
    for (std::size_t column = 0; column < width_; ++column) {
      coder_.code(column, batch, codes);
      for (std::size_t index = 0; index < batch.size(); ++index) {
        codes_[added[index].start + column] = codes[index];
      }
    }
  }

  void release_up_to(std::uint64_t clock) {
    std::ranges::stable_sort(held_, {}, &Line::clock);
    const auto end = std::ranges::upper_bound(held_, clock, {}, &Line::clock);
    for (std::span<const Line> due(held_.begin(), end); !due.empty() && !is_done();) {
      const auto some = due.first(std::min({due.size(), kLinesInJob, lines_left_}));
      release(some);
      due = due.subspan(some.size());
    }
    held_.erase(held_.begin(), end);
    left_held_ = held_.size();
  }

  void finish_writing() { jobs_.finish(); }

 private:
  struct Line {
    std::uint64_t clock;
    std::size_t start;  // in codes_
  };

  void prefetch(const Line& line) const {
    constexpr std::size_t kCodesInCacheLine = 8;
    for (std::size_t column = 0; column < width_; column += kCodesInCacheLine) {
      __builtin_prefetch(&codes_[line.start + column]);
    }
    __builtin_prefetch(&codes_[line.start + width_ - 1]);
  }

  void release(std::span<const Line> lines) {
    constexpr std::size_t kLinesAhead = 8;
    std::vector<std::uint64_t> codes;
    codes.reserve(lines.size() * width_);
    for (std::size_t index = 0; index < lines.size(); ++index) {
      prefetch(lines[std::min(index + kLinesAhead, lines.size() - 1)]);
      const Line& line = lines[index];
      codes.insert(codes.end(), &codes_[line.start], &codes_[line.start] + width_);
      free_.push_back(line.start);
    }
    lines_left_ -= lines.size();
    jobs_.add(OrderedJobs::Job([this, codes = std::move(codes)](unsigned worker) mutable {
      return [this, text = formatters_[worker](std::exchange(codes, {}))] { write_(text); };
    }));
  }

  const LineCoder& coder_;
  std::size_t width_;
  std::uint64_t lines_left_;
  std::vector<decltype(LineOutput::format)> formatters_;  // by worker
  decltype(LineOutput::write) write_;
  std::vector<std::uint64_t> codes_;
  std::vector<std::size_t> free_;
  std::vector<Line> held_;
  std::size_t left_held_ = 0;
  OrderedJobs jobs_;  // last, so that its threads end while the rest still stands
};

std::span<Access> listed_in(std::span<Access> batch, Query& query, KeyReader& reader) {
  if (query.profile().has_only_ticks()) {
    batch = {batch.begin(), std::ranges::stable_partition(batch, &Access::is_on_access).begin()};
  }
  return query.sample_filter().apply(reader, batch);
}

std::vector<std::uint64_t> earliest_from_each_batch(Query& query, std::uint64_t limit) {
  Analysis& analysis = query.analysis();
  analysis.prepare(query.filter().needs());
  const auto tests = query.sample_filter().tests();
  const auto is_met = [](const query::ValueTest& test) { return test.unmet().typed.empty(); };
  KeyReader reader(analysis);
  std::vector<std::uint64_t> earliest;
  std::uint64_t listed = 0;
  analysis.profile().for_each_batch(1, [&](unsigned /*worker*/, std::span<Access> batch) {
    earliest.push_back(std::ranges::min_element(batch, {}, &Access::clock)->clock);
    if (limit != query::kAllRows && query.filter().needs() == query::Needs::kNothing) {
      listed += listed_in(batch, query, reader).size();
      // Whether a value of the filter is in no sample takes the whole file to tell.
      if (listed >= limit && std::ranges::all_of(tests, is_met)) {
        analysis.profile().skip_later_rounds();
      }
    }
  });
  std::partial_sum(earliest.rbegin(), earliest.rend(), earliest.rbegin(),
                   [](std::uint64_t left, std::uint64_t right) { return std::min(left, right); });
  return earliest;
}

}  // namespace

void list_samples(Query& query, std::uint64_t limit, Audience audience,
                  const std::function<LineOutput(std::vector<table::CodedColumn>)>& start) {
  const std::vector<std::uint64_t> earliest = earliest_from_each_batch(query, limit);
  query.analysis().prepare(query::Needs::kHistory);
  KeyReader reader(query.analysis());
  LineCoder coder(reader, query.profile(), audience);
  LineQueue lines(coder, limit, std::min(query.analysis().workers(), kMostFormatters),
                  start(coder.columns()));
  std::size_t next_batch = 0;
  const auto add = [&](unsigned /*worker*/, std::span<Access> batch) {
    if (!lines.is_done()) {
      const access::Batch listed = listed_in(batch, query, reader);
      reader.share(listed);
      lines.add(listed);
      reader.share({});
      if (++next_batch < earliest.size() && lines.has_enough_to_sort()) {
        lines.release_up_to(earliest[next_batch]);
      }
    }
  };
  query.analysis().profile().for_each_batch(1, add, [&] { return lines.is_done(); });
  lines.release_up_to(~std::uint64_t{0});
  lines.finish_writing();
}

}  // namespace memprof::views
