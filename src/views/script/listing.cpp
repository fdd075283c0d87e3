#include "memprof/views/listing.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "memprof/access/wait.h"

namespace memprof::views {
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
  std::uint64_t cpu_ns;
  std::uint64_t amount;
  std::uint32_t event;
  access::Cause cause;
  std::array<std::uint64_t, kListedKeyCount> values;
  std::vector<access::NameId> callers;
};

// The columns that follow the keys.
enum class Extra : std::uint8_t { kCpuTime, kCallers, kWait, kCause };

// Readers of CSV count columns, so new ones go last. That of CPU time was first given only beside
// bursts, and there it keeps its place.
std::vector<Extra> extras_of(const access::Profile& profile) {
  std::vector<Extra> extras;
  if (std::ranges::any_of(profile.recording().events(), [](const perfdata::Event& event) {
        return event.attr.samples(abi::kSampleCallchain);
      })) {
    extras.push_back(Extra::kCallers);
  }
  if (profile.has_ticks()) {
    extras.insert(profile.has_bursts() ? extras.begin() : extras.end(), Extra::kCpuTime);
  }
  extras.insert(extras.end(), {Extra::kWait, Extra::kCause});
  return extras;
}

table::Column column_of(Extra extra) {
  switch (extra) {
    case Extra::kCpuTime:
      return {"cpu_ns", ""};
    case Extra::kCallers:
      return {"callers", "Callers"};
    case Extra::kWait:
      return {"wait_ns", ""};
    case Extra::kCause:
      break;
  }
  return {"cause", ""};
}

// What a tick borrowed from another access makes sums right, but a line is read as a fact about
// one sample. The names of its code and data stay, and so does what its instruction does.
bool is_borrowed(const SortKey& key, const Access& access) {
  if (key.kind == query::ValueKind::kVirtualAddress) {
    return access.own_address() == 0;
  }
  return access.has_borrowed_source && key.timer_cannot_know() && key.name != "locked";
}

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
        keys_(query::parse_sort_keys(kListedKeys)),
        extras_(extras_of(analysis.profile())),
        lines_left_(limit),
        on_rows_(on_rows) {
    table_.columns = {{"time", "Time"}, {"event", "Event"}, {"weight", "Latency"}, {"ip", "IP"}};
    for (std::size_t key = 0; key < keys_.size(); ++key) {
      table_.columns.push_back(
          {std::string(keys_[key]->name), std::string(key < kKeysInText ? keys_[key]->title : "")});
    }
    std::ranges::transform(extras_, std::back_inserter(table_.columns), column_of);
    table_.row_at = [this](std::size_t index) { return row(waiting_[index]); };
  }

  KeyReader& reader() { return reader_; }
  bool is_done() const { return lines_left_ == 0; }

  void add(access::Batch batch) {
    const std::size_t first = waiting_.size();
    for (const Access& access : batch) {
      waiting_.push_back({.clock = access.clock,
                          .time = access.time,
                          .ip = access.ip,
                          .weight = access.weight,
                          .cpu_ns = access.cpu_ns,
                          .amount = access.amount,
                          .event = access.event,
                          .cause = access.cause,
                          .callers = callers(access)});
    }
    std::array<std::uint64_t, access::kBatchSize> values{};
    for (std::size_t key = 0; key < keys_.size(); ++key) {
      keys_[key]->extract(reader_, batch, values);
      for (std::size_t index = 0; index < batch.size(); ++index) {
        waiting_[first + index].values.at(key) =
            is_borrowed(*keys_[key], batch[index]) ? 0 : values.at(index);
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
    for (const Extra extra : extras_) {
      row.cells.push_back(extra_cell(line, extra));
    }
    return row;
  }

  table::Cell extra_cell(const Line& line, Extra extra) const {
    if (extra == Extra::kCallers) {
      std::string path;
      for (const access::NameId caller : line.callers) {
        path += (path.empty() ? "" : " <- ") + reader_.names()[caller].text;
      }
      return path.empty() ? table::Cell() : std::move(path);
    }
    if (!events_[line.event].is_tick) {
      return {};
    }
    if (extra != Extra::kCause) {
      return extra == Extra::kWait ? line.amount : line.cpu_ns;
    }
    return line.cause == access::Cause::kNone ? table::Cell()
                                              : std::string(name_of(line.cause).key);
  }

  std::span<const access::EventTraits> events_;
  KeyReader reader_;
  SortKeys keys_;
  std::vector<Extra> extras_;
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
  analysis.prepare(query::Needs::kHistory);
  query::SampleFilter sample_filter(filter, analysis);
  Lister lister(analysis, limit, on_rows);
  std::size_t next_batch = 0;
  analysis.profile().for_each_batch(1, [&](unsigned /*worker*/, std::span<Access> batch) {
    if (lister.is_done()) {
      return;
    }
    lister.add(sample_filter.apply(lister.reader(), batch));
    if (++next_batch < earliest.size() && lister.has_enough_to_sort()) {
      lister.emit_up_to(earliest[next_batch]);
    }
  });
  lister.emit_up_to(~std::uint64_t{0});
}

}  // namespace memprof::views
