#include "memprof/report/listing.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include <fmt/format.h>

namespace memprof::report {
namespace {

using access::Access;

constexpr std::string_view kListedKeys =
    "comm,pid,tid,cpu,op,mem,sym,dso,daddr,symbol_daddr,dso_daddr,object,"
    "snoop,tlb,locked,blocked,phys_daddr";
constexpr std::size_t kListedKeyCount = 17;
constexpr std::size_t kKeysInText = 12;
constexpr std::size_t kDeepestStack = 127;
constexpr std::size_t kFewestToSort = 4096;

struct Line {
  std::uint64_t clock;
  std::uint64_t time;
  std::uint64_t ip;
  std::uint64_t weight;
  std::uint64_t period;
  std::uint32_t event;
  std::array<std::uint64_t, kListedKeyCount> values;
  std::vector<access::NameId> callers;
};

// For each batch, the earliest clock in it or in any after it. Round markers promise something
// like this, but not every file has them, and a trace does not keep to them.
std::vector<std::uint64_t> earliest_from_each_batch(access::Profile& profile) {
  std::vector<std::uint64_t> earliest;
  profile.for_each_batch(1, [&](unsigned /*worker*/, access::Batch batch) {
    earliest.push_back(std::ranges::min_element(batch, {}, &Access::clock)->clock);
  });
  std::partial_sum(earliest.rbegin(), earliest.rend(), earliest.rbegin(),
                   [](std::uint64_t left, std::uint64_t right) { return std::min(left, right); });
  return earliest;
}

class Lister {
 public:
  Lister(Analysis& analysis, std::uint64_t limit,
         const std::function<void(const table::Table&)>& on_rows)
      : events_(analysis.profile().events()),
        reader_(analysis),
        keys_(parse_sort_keys(kListedKeys)),
        has_chains_(std::ranges::any_of(
            analysis.profile().recording().events(),
            [](const auto& event) { return event.attr.samples(abi::kSampleCallchain); })),
        has_ticks_(analysis.profile().has_bursts()),
        lines_left_(limit),
        on_rows_(on_rows) {
    table_.columns = {{"time", "Time"}, {"event", "Event"}, {"weight", "Latency"}, {"ip", "IP"}};
    for (std::size_t key = 0; key < keys_.size(); ++key) {
      table_.columns.push_back(
          {std::string(keys_[key]->name), std::string(key < kKeysInText ? keys_[key]->title : "")});
    }
    if (has_ticks_) {
      table_.columns.push_back({"cpu_ns", ""});
    }
    if (has_chains_) {
      table_.columns.push_back({"callers", "Callers"});
    }
    table_.row_at = [this](std::size_t index) { return row(waiting_[index]); };
  }

  KeyReader& reader() { return reader_; }
  bool is_done() const { return lines_left_ == 0; }

  void add(access::Batch batch) {
    const std::size_t first = waiting_.size();
    for (const Access& access : batch) {
      waiting_.push_back({access.clock,
                          access.time,
                          access.ip,
                          access.weight,
                          access.period,
                          access.event,
                          {},
                          callers(access)});
    }
    std::array<std::uint64_t, access::kBatchSize> values{};
    for (std::size_t key = 0; key < keys_.size(); ++key) {
      keys_[key]->extract(reader_, batch, values);
      for (std::size_t index = 0; index < batch.size(); ++index) {
        waiting_[first + index].values.at(key) = values.at(index);
      }
    }
  }

  // Waiting until the pile has doubled keeps the sorting at n log n in all.
  bool has_enough_to_sort() const { return waiting_.size() >= 2 * left_waiting_ + kFewestToSort; }

  void emit_up_to(std::uint64_t clock) {
    std::ranges::stable_sort(waiting_, {}, &Line::clock);
    const auto end = std::ranges::upper_bound(waiting_, clock, {}, &Line::clock);
    table_.row_count = std::min(static_cast<std::uint64_t>(end - waiting_.begin()), lines_left_);
    lines_left_ -= table_.row_count;
    on_rows_(table_);
    waiting_.erase(waiting_.begin(), end);
    left_waiting_ = waiting_.size();
  }

 private:
  std::vector<access::NameId> callers(const Access& access) {
    if (access.callchain.empty()) {
      return {};
    }
    std::array<access::NameId, kDeepestStack> names{};
    reader_.resolver().callers(access, names);
    return {names.begin(), std::ranges::find(names, access::kNoName)};
  }

  table::Row row(const Line& line) const {
    constexpr std::uint64_t kSecond = 1'000'000'000;
    table::Row row;
    row.cells.reserve(table_.columns.size());
    row.cells.push_back(line.time == 0
                            ? table::Cell()
                            : fmt::format("{}.{:09}", line.time / kSecond, line.time % kSecond));
    row.cells.insert(row.cells.end(), {events_[line.event].name, line.weight, table::Hex{line.ip}});
    for (std::size_t key = 0; key < keys_.size(); ++key) {
      row.cells.push_back(keys_[key]->cell(line.values.at(key), reader_.names()));
    }
    if (has_ticks_) {
      row.cells.push_back(events_[line.event].is_tick ? table::Cell(line.period) : table::Cell());
    }
    if (has_chains_) {
      std::string path;
      for (const access::NameId caller : line.callers) {
        path += (path.empty() ? "" : " <- ") + reader_.names()[caller].text;
      }
      row.cells.push_back(path.empty() ? table::Cell() : std::move(path));
    }
    return row;
  }

  std::span<const access::EventTraits> events_;
  KeyReader reader_;
  SortKeys keys_;
  bool has_chains_;
  bool has_ticks_;
  std::uint64_t lines_left_;
  const std::function<void(const table::Table&)>& on_rows_;
  table::Table table_;
  std::vector<Line> waiting_;
  std::size_t left_waiting_ = 0;
};

}  // namespace

void list_samples(Analysis& analysis, const Filter& filter, std::uint64_t limit,
                  const std::function<void(const table::Table&)>& on_rows) {
  const std::vector<std::uint64_t> earliest = earliest_from_each_batch(analysis.profile());
  analysis.prepare(Needs::kHistory);
  Sieve sieve(filter, analysis);
  Lister lister(analysis, limit, on_rows);
  std::size_t next_batch = 0;
  analysis.profile().for_each_batch(1, [&](unsigned /*worker*/, std::span<Access> batch) {
    if (lister.is_done()) {
      return;
    }
    lister.add(sieve.apply(lister.reader(), batch));
    if (++next_batch < earliest.size() && lister.has_enough_to_sort()) {
      lister.emit_up_to(earliest[next_batch]);
    }
  });
  lister.emit_up_to(~std::uint64_t{0});
}

}  // namespace memprof::report
