#include "memprof/query/filter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "memprof/base/text.h"

namespace memprof::query {
namespace {

using access::Access;

// The kernel cuts a thread's name to this, and users type the whole.
constexpr std::size_t kLongestComm = 15;

bool is_thread_called(std::string_view comm, std::string_view typed) {
  return comm == typed || comm == typed.substr(0, kLongestComm);
}

bool is_binary_called(std::string_view dso, std::string_view typed) {
  return dso == typed.substr(typed.rfind('/') + 1);
}

timeline::Range sampled_times(Analysis& analysis) {
  std::vector<timeline::Range> seen(analysis.workers(), timeline::Range::inverted());
  analysis.profile().for_each_batch(analysis.workers(), [&](unsigned worker, access::Batch batch) {
    const auto [first, last] = std::ranges::minmax_element(batch, {}, &Access::time);
    seen[worker].widen_to({first->time, last->time});
  });
  for (const timeline::Range times : std::span(seen).subspan(1)) {
    seen.front().widen_to(times);
  }
  return seen.front();
}

template <typename Keep>
std::span<Access> keep_if(std::span<Access> batch, Keep keep) {
  std::size_t kept = 0;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    if (keep(index)) {
      batch[kept++] = batch[index];
    }
  }
  return batch.first(kept);
}

}  // namespace

Needs Filter::needs() const {
  return comms.empty() && dsos.empty() && symbols.empty() ? Needs::kNothing : Needs::kHistory;
}

std::vector<NameList> Filter::name_lists() const {
  std::vector<NameList> lists{{parse_sort_keys("comm").front(), comms, is_thread_called},
                              {parse_sort_keys("dso").front(), dsos, is_binary_called},
                              {parse_sort_keys("sym").front(), symbols, is_function_called}};
  std::erase_if(lists, [](const NameList& list) { return list.typed.empty(); });
  return lists;
}

bool is_function_called(std::string_view function, std::string_view typed) {
  int depth = 0;
  for (std::size_t at = 0; at < function.size(); ++at) {
    const bool starts_word = at == 0 || (depth == 0 && function[at - 1] == ' ');
    if (starts_word && function.substr(at).starts_with(typed)) {
      const std::string_view rest = function.substr(at + typed.size());
      if (rest.starts_with('(') || ((rest.empty() || rest.starts_with(" [clone ")) &&
                                    (at == 0 || typed.find('(') != std::string_view::npos))) {
        return true;
      }
    }
    depth += function[at] == '<' || function[at] == '(' ? 1 : 0;
    depth -= function[at] == '>' || function[at] == ')' ? 1 : 0;
  }
  return false;
}

std::vector<std::string> split_names(std::string_view list) {
  std::vector<std::string> names;
  int depth = 0;
  for (const std::string_view piece : split(list, ',')) {
    if (depth > 0) {
      names.back().append(", ").append(piece);
    } else {
      names.emplace_back(piece);
      depth = 0;
    }
    const bool is_operator = piece.find("operator<") != std::string_view::npos;
    for (const char letter : piece) {
      depth += letter == '(' || (letter == '<' && !is_operator) ? 1 : 0;
      depth -= letter == ')' || (letter == '>' && !is_operator) ? 1 : 0;
    }
  }
  return names;
}

SampleFilter::SampleFilter(const Filter& filter, Analysis& analysis)
    : types_(filter.types), tests_time_(!filter.times.empty()) {
  const bool relative = std::ranges::any_of(filter.times, &TimeRange::relative);
  const timeline::Range whole = relative ? sampled_times(analysis) : timeline::Range();
  for (const TimeRange& range : filter.times) {
    if (const auto times = range.within(whole)) {
      times_.push_back(*times);
    }
  }
  for (const auto& [key, ids] :
       {std::pair("pid", &filter.pids), {"tid", &filter.tids}, {"cpu", &filter.cpus}}) {
    if (!ids->empty()) {
      tests_.push_back({parse_sort_keys(key).front(), {ids->begin(), ids->end()}});
      std::ranges::sort(tests_.back().ids);
    }
  }
  for (const NameList& names : filter.name_lists()) {
    tests_.push_back({names.key, {}, names});
  }
}

bool SampleFilter::KeyTest::passes(std::uint64_t value, const access::NamePool& pool) const {
  if (key->kind == ValueKind::kId) {
    return std::ranges::binary_search(ids, value - 1);
  }
  const std::string_view text = pool[static_cast<access::NameId>(value)].text;
  return std::ranges::any_of(
      names.typed, [&](const std::string& typed) { return names.is_called(text, typed); });
}

std::span<Access> SampleFilter::apply(KeyReader& reader, std::span<Access> batch) {
  if (types_ != abi::AccessTypes::kBoth) {
    batch = keep_if(batch,
                    [&](std::size_t index) { return abi::selects(types_, batch[index].data_src); });
  }
  if (tests_time_) {
    batch = keep_if(batch, [&](std::size_t index) {
      return std::ranges::any_of(times_,
                                 [&](auto range) { return range.contains(batch[index].time); });
    });
  }
  for (KeyTest& test : tests_) {
    std::array<std::uint64_t, access::kBatchSize> values;
    test.key->extract(reader, batch, values);
    batch = keep_if(batch, [&](std::size_t index) {
      return test.verdicts.get(values[index],
                               [&] { return test.passes(values[index], reader.names()); });
    });
  }
  return batch;
}

}  // namespace memprof::query
