#include "memprof/query/unmatched_names.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>

#include <fmt/core.h>
#include <tsl/robin_set.h>

#include "memprof/base/text.h"
#include "memprof/query/pass.h"

namespace memprof::query {
namespace {

// Strikes out the typed names that it meets, and looks no further once none is left.
struct NameSeeker {
  NameList missing;
  tsl::robin_set<access::NameId> seen;

  void add(KeyReader& reader, access::Batch batch) {
    if (missing.typed.empty()) {
      return;
    }
    std::array<std::uint64_t, access::kBatchSize> values;
    missing.key->extract(reader, batch, values);
    for (const std::uint64_t value : std::span(values).first(batch.size())) {
      if (const auto name = static_cast<access::NameId>(value); seen.insert(name).second) {
        std::erase_if(missing.typed, [&](const std::string& typed) {
          return missing.is_called(reader.names()[name].text, typed);
        });
      }
    }
  }
};

// "long ns::scale<int>(int) [clone .isra.0]" as "ns::scale<int>".
std::string_view without_signature(std::string_view function) {
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < function.size(); ++at) {
    // "(anonymous namespace)" is no list of arguments.
    if (depth == 0 && function[at] == '(' && at != start && function[at - 1] != ':') {
      const std::string_view name = function.substr(start, at - start);
      return name.ends_with("operator") ? function : name;
    }
    start = depth == 0 && function[at] == ' ' ? at + 1 : start;
    depth += function[at] == '<' || function[at] == '(' ? 1 : 0;
    depth -= function[at] == '>' || function[at] == ')' ? 1 : 0;
  }
  return function;
}

// "ns::scale<int>" as "scale", and "libz.so.1" as "libz".
std::string_view stem_of(std::string_view name) {
  const std::size_t scope = name.rfind("::");
  name.remove_prefix(scope == std::string_view::npos ? 0 : scope + 2);
  return name.substr(0, name.find_first_of("<."));
}

std::optional<std::string> name_meant_by(const std::string& typed, const SortKey& key,
                                         const std::set<std::string_view>& sampled) {
  std::map<std::string, std::string_view> name_of_spelling;
  for (const std::string_view whole : sampled) {
    const std::string_view name = key.names_function() ? without_signature(whole) : whole;
    name_of_spelling.insert_or_assign(std::string(name), name);
    name_of_spelling.try_emplace(std::string(stem_of(name)), name);
  }
  std::vector<std::string> spellings;
  spellings.reserve(name_of_spelling.size());
  for (const auto& [spelling, name] : name_of_spelling) {
    spellings.push_back(spelling);
  }
  const auto nearest =
      nearest_name(key.names_function() ? without_signature(typed) : typed, spellings);
  return nearest ? std::optional(std::string(name_of_spelling.at(*nearest))) : std::nullopt;
}

void add_unmatched(Analysis& analysis, const NameList& list, std::vector<std::string>& warnings) {
  const auto pass = run_pass(analysis, {}, Needs::kHistory, [&] { return NameSeeker{list}; });
  std::set<std::string_view> sampled;
  for (const NameSeeker& seeker : pass.workers) {
    for (const access::NameId id : seeker.seen) {
      if (const access::Name& name = analysis.names()[id]; id != access::kNoName && !name.is_hint) {
        sampled.insert(name.text);
      }
    }
  }
  for (const std::string& typed : list.typed) {
    const auto misses = [&](const NameSeeker& seeker) {
      return std::ranges::count(seeker.missing.typed, typed) != 0;
    };
    if (std::ranges::all_of(pass.workers, misses)) {
      const auto meant = name_meant_by(typed, *list.key, sampled);
      warnings.push_back(
          fmt::format("no sample is in a {} called '{}'; {}", to_lower(list.key->title), typed,
                      meant ? fmt::format("did you mean '{}'?", *meant)
                            : fmt::format("'memprof report --sort={}' lists those that have any",
                                          list.key->name)));
    }
  }
}

}  // namespace

std::vector<std::string> unmatched_names(Analysis& analysis, const Filter& filter) {
  std::vector<std::string> warnings;
  for (const NameList& list : filter.name_lists()) {
    add_unmatched(analysis, list, warnings);
  }
  return warnings;
}

}  // namespace memprof::query
