#include "memprof/query/filter.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/error.h"
#include "memprof/base/text.h"

namespace memprof::query {
namespace {

using access::Access;

// The kernel cuts a thread's name to this, and users type the whole.
constexpr std::size_t kLongestComm = 15;

// JSON's word for a value that is not known, and those of tables.
constexpr auto kUnknownWords =
    std::to_array<std::string_view>({"null", "N/A", "not known", "no address", "unknown"});

bool is_unknown_word(std::string_view typed) {
  return std::ranges::find(kUnknownWords, typed) != kUnknownWords.end();
}

bool is_called(const SortKey& key, const access::Name& name, std::string_view typed) {
  if (name.text == typed || (name.is_hint && typed == "null")) {
    return true;
  }
  if (key.name == "comm") {
    return name.text == typed.substr(0, kLongestComm);
  }
  if (key.name == "dso" || key.name == "dso_daddr") {
    return name.text == typed.substr(typed.rfind('/') + 1);
  }
  // The default screen and the page say where a variable is defined, and show one line of several.
  if (key.topic == Topic::kObject) {
    return typed.starts_with(name.text + " defined at ");
  }
  if (key.name == "srcline") {
    const std::string lines = ' ' + name.text + ',';
    return lines.find(fmt::format(" {},", typed)) != std::string::npos ||
           name.text.starts_with(fmt::format("{} inlined at ", typed));
  }
  if (key.name == "own_line") {
    return name.text.ends_with(fmt::format("/{}", typed));
  }
  if (key.topic == Topic::kFunction) {
    return is_function_called(name.text, typed);
  }
  // Nobody remembers the capitals of "RAM hit".
  return key.needs == Needs::kNothing && to_lower(name.text) == to_lower(typed);
}

// Past the "<int>" of C++ or the "::<u8>" of Rust, if `text` starts with one.
std::string_view past_template_arguments(std::string_view text) {
  if (!text.starts_with('<') && !text.starts_with("::<")) {
    return text;
  }
  int depth = 0;
  for (std::size_t at = text.find('<'); at < text.size(); ++at) {
    depth += text[at] == '<' ? 1 : 0;
    depth -= text[at] == '>' && text[at - 1] != '-' ? 1 : 0;
    if (depth == 0) {
      return text.substr(at + 1);
    }
  }
  return text;
}

std::uint64_t number_of(const SortKey& key, std::string_view typed) {
  return is_unknown_word(typed) ? 0 : key.parse(typed);
}

std::string time_range_text(const TimeRange& time) {
  const auto moment = [&](std::uint64_t value) {
    return time.relative ? fmt::format("{}%", static_cast<double>(value) / 1e4)
                         : fmt::format("{} s", static_cast<double>(value) / 1e9);
  };
  const bool is_open = time.range.last == timeline::Range().last;
  return fmt::format("{} to {}", moment(time.range.first),
                     is_open ? "the end" : moment(time.range.last));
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

void Filter::add(Condition condition) {
  for (const std::string& typed : condition.typed) {
    if (condition.key->kind != ValueKind::kName) {
      number_of(*condition.key, typed);
    }
  }
  const auto same = std::ranges::find_if(conditions, [&](const Condition& earlier) {
    return earlier.key == condition.key && earlier.phrase == condition.phrase;
  });
  if (same == conditions.end()) {
    conditions.push_back(std::move(condition));
  } else {
    std::ranges::move(condition.typed, std::back_inserter(same->typed));
  }
}

Needs Filter::needs() const {
  Needs needs = Needs::kNothing;
  for (const Condition& condition : conditions) {
    needs = std::max(needs, condition.key->needs);
  }
  return needs;
}

std::optional<std::string> Filter::sentence() const {
  std::vector<std::string> parts;
  if (types != abi::AccessTypes::kBoth) {
    parts.emplace_back(types == abi::AccessTypes::kLoads ? "loads" : "stores");
  }
  for (const Condition& condition : conditions) {
    parts.push_back(fmt::format("{} {}", condition.phrase, fmt::join(condition.typed, ", ")));
  }
  if (!times.empty()) {
    std::vector<std::string> texts;
    std::ranges::transform(times, std::back_inserter(texts), time_range_text);
    parts.push_back(fmt::format("the time from {}", fmt::join(texts, ", ")));
  }
  if (parts.empty()) {
    return std::nullopt;
  }
  return fmt::format("The filters keep only: {}.", fmt::join(parts, "; "));
}

Condition parse_condition(std::string_view text) {
  const std::size_t sign = std::min(text.find('='), text.size());
  const std::string_view name = trim(text.substr(0, sign));
  const std::string_view value = trim(text.substr(std::min(sign + 1, text.size())));
  if (name.empty() || value.empty()) {
    throw UsageError(fmt::format("--where cannot be '{}'", text),
                     "give a sort key and one of its values, as in --where 'mem=RAM hit'");
  }
  const SortKey& key = sort_key(name);
  return {&key, key.name, {std::string(value)}};
}

bool is_function_called(std::string_view function, std::string_view typed) {
  int depth = 0;
  for (std::size_t at = 0; at < function.size(); ++at) {
    const bool starts_word = at == 0 || (depth == 0 && function[at - 1] == ' ');
    if (starts_word && function.substr(at).starts_with(typed)) {
      const std::string_view rest = past_template_arguments(function.substr(at + typed.size()));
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

ValueTest::ValueTest(Condition condition)
    : condition_(std::move(condition)), met_(condition_.typed.size()) {
  for (std::size_t index = 0; key().kind != ValueKind::kName && index < met_.size(); ++index) {
    numbers_.emplace_back(number_of(key(), condition_.typed[index]), index);
  }
  std::ranges::sort(numbers_);
}

bool ValueTest::passes(std::uint64_t value, const access::NamePool& names) {
  if (key().kind == ValueKind::kName) {
    return names_.get(value, [&] { return meet_name(static_cast<access::NameId>(value), names); });
  }
  const auto found =
      std::ranges::equal_range(numbers_, value, {}, [](auto& at) { return at.first; });
  for (const auto& [number, index] : found) {
    met_[index] = true;
  }
  return !found.empty();
}

bool ValueTest::meet_name(access::NameId name, const access::NamePool& names) {
  bool any = false;
  for (std::size_t index = 0; index < met_.size(); ++index) {
    const std::string& typed = condition_.typed[index];
    if (name == access::kNoName ? is_unknown_word(typed) : is_called(key(), names[name], typed)) {
      any = true;
      met_[index] = true;
    }
  }
  return any;
}

void ValueTest::merge(const ValueTest& other) {
  for (std::size_t index = 0; index < met_.size(); ++index) {
    met_[index] = met_[index] || other.met_[index];
  }
}

Condition ValueTest::unmet() const {
  Condition unmet{condition_.key, condition_.phrase};
  for (std::size_t index = 0; condition_.is_checked && index < met_.size(); ++index) {
    if (!met_[index]) {
      unmet.typed.push_back(condition_.typed[index]);
    }
  }
  return unmet;
}

SampleFilter::SampleFilter(const Filter& filter, Analysis& analysis)
    : types_(filter.types),
      tests_time_(!filter.times.empty()),
      tests_(filter.conditions.begin(), filter.conditions.end()) {
  const auto whole = filter.has_relative_times() ? sampled_times(analysis) : timeline::Range();
  for (const TimeRange& range : filter.times) {
    if (const auto times = range.within(whole)) {
      times_.push_back(*times);
    }
  }
  // A test reads the symbols of only what passed those before it, so the order must not be the
  // command line's: cheap keys come first, a thread before its binaries before their functions, and
  // last the keys that take debug info.
  std::ranges::sort(tests_, std::greater(), [](const ValueTest& test) {
    const SortKey& key = test.key();
    return std::tuple(key.needs == Needs::kNothing, !key.names_line() && !key.needs_heap_names(),
                      &key);
  });
}

void SampleFilter::merge(const SampleFilter& other) {
  for (std::size_t index = 0; index < tests_.size(); ++index) {
    tests_[index].merge(other.tests_[index]);
  }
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
  for (ValueTest& test : tests_) {
    const auto values = reader.values_or_not_waiting(test.key(), batch);
    batch = keep_if(batch,
                    [&](std::size_t index) { return test.passes(values[index], reader.names()); });
  }
  return batch;
}

}  // namespace memprof::query
