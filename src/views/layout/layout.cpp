#include "memprof/views/layout.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "layout/layout_table.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"
#include "summary/commentary.h"

namespace memprof::views {
namespace {

constexpr std::size_t kTypesSuggested = 8;
constexpr std::size_t kLongestTypeSuggested = 60;

// Compilers and people differ in their spaces.
std::string without_spaces(std::string_view name) {
  for (const std::string_view keyword : {"struct ", "class ", "union "}) {
    name.remove_prefix(name.starts_with(keyword) ? keyword.size() : 0);
  }
  std::string text(name);
  std::erase(text, ' ');
  return text;
}

bool is_called(const types::Type& type, const std::string& typed) {
  return without_spaces(type.name) == typed || (!type.alias.empty() && type.alias == typed);
}

// Without its namespaces, its template arguments, or both.
bool is_called_for_short(const types::Type& type, const std::string& typed) {
  const std::string name = "::" + without_spaces(type.name);
  const std::string bare = name.ends_with('>') ? name.substr(0, name.find('<')) : name;
  return name.ends_with("::" + typed) || bare.ends_with("::" + typed);
}

// What to do when no sample is in a struct.
std::string remedy_for_no_structs(const TypeUsages& usages, const query::Analysis& analysis) {
  if (const std::vector<std::string> unread = analysis.debug_info_warnings(); !unread.empty()) {
    return unread.front();
  }
  return usages.typing.has_any_type()
             ? "those with a type are in scalars or bytes, which --sort=field,dso shows"
             : "types come from debug info, so build with -g, or install debug symbols";
}

Error no_such_type(const std::string& typed, const TypeUsages& usages,
                   const query::Analysis& analysis) {
  const std::string cause = fmt::format("no sample is known to be in a struct called '{}'", typed);
  if (usages.types.empty()) {
    return {cause, "none is known to be in any struct; " + remedy_for_no_structs(usages, analysis)};
  }
  std::vector<std::string> names;
  std::vector<std::string> hottest;
  for (const TypeUsage& usage : usages.types) {
    const std::string& name = usage.type->name;
    const std::string bare = name.substr(0, name.find('<'));
    names.insert(names.end(), {name, bare.substr(bare.rfind(':') + 1)});
    if (hottest.size() < kTypesSuggested) {
      hottest.push_back(name.size() > kLongestTypeSuggested ? bare : name);
    }
  }
  const auto nearest = nearest_name(typed, names);
  const std::size_t more = usages.types.size() - hottest.size();
  return {cause,
          fmt::format("{}the sampled ones are {}{}",
                      nearest ? "did you mean '" + *nearest + "'? " : "", fmt::join(hottest, ", "),
                      more == 0 ? "" : fmt::format(" and {} more (see --sort=type)", more))};
}

std::vector<const TypeUsage*> choose_types(const TypeUsages& usages, const LayoutOptions& options,
                                           const query::Analysis& analysis) {
  std::vector<const TypeUsage*> chosen;
  const auto choose = [&](auto wanted) {
    bool any = false;
    for (const TypeUsage& usage : usages.types) {
      if (wanted(usage)) {
        any = true;
        if (std::ranges::find(chosen, &usage) == chosen.end()) {
          chosen.push_back(&usage);
        }
      }
    }
    return any;
  };
  if (options.types.empty()) {
    choose([&](const TypeUsage& usage) {
      return usage.as_named.is_seen() && chosen.size() < options.most_types;
    });
  }
  for (const std::string& typed : options.types) {
    const std::string name = without_spaces(trim(typed));
    if (!choose([&](const TypeUsage& usage) { return is_called(*usage.type, name); }) &&
        !choose([&](const TypeUsage& usage) { return is_called_for_short(*usage.type, name); })) {
      throw no_such_type(typed, usages, analysis);
    }
  }
  return chosen;
}

std::vector<std::string> layout_notes(const access::Profile& profile,
                                      const std::vector<table::Table>& tables) {
  const auto has_column = [&](std::string_view key) {
    return std::ranges::any_of(tables, [&](const table::Table& table) {
      return std::ranges::any_of(table.columns, [&](const table::Column& column) {
        return column.key == key && !column.title.empty() && column.audience == Audience::kPeople;
      });
    });
  };
  std::vector<std::string> notes;
  if (!tables.empty()) {
    notes.emplace_back(
        "An access counts in the field where it starts. Loads and Stores count samples, and shares "
        "are of the struct's own total.");
  }
  if (has_column("used_with")) {
    notes.emplace_back(
        "Fields that share a letter under With are used together, by code that waits for them.");
  }
  if (has_column("wide")) {
    notes.emplace_back(
        "Wide counts the accesses that start in an earlier field and cover this one too.");
  }
  if (has_column("mean_latency")) {
    const std::string unit = caveats::latency_unit(profile);
    notes.push_back(
        fmt::format("Mean, p50 and p99 are in {}.", unit == "ticks" ? "clock ticks" : unit));
  }
  return notes;
}

}  // namespace

table::Document layout_document(const Query& query, const TypeUsages& usages,
                                const advice::Advice& advice, const LayoutOptions& options) {
  table::Document document{.fields = report_fields(query), .tables_key = "types"};
  for (const TypeUsage* const usage : choose_types(usages, options, query.analysis())) {
    document.tables.push_back(layout_table(*usage, usages, advice, options.verbose));
  }
  table::Caveats& caveats = document.caveats.emplace();
  if (const auto typing = usages.typing.describe(document.fields)) {
    caveats.push_back(*typing);
  }
  if (document.tables.empty() && usages.all.is_seen()) {
    caveats.push_back({"no_structs", table::Severity::kWarning,
                       "No sample is known to be in a struct: " +
                           remedy_for_no_structs(usages, query.analysis()) + '.'});
  }
  document.header = caveats::texts_of(caveats);
  document.notes = layout_notes(query.profile(), document.tables);
  return document;
}

table::Document make_layouts(Query& query, const LayoutOptions& options) {
  TypeUsages usages;
  collect_type_usages(query, usages);
  const auto conclude = advice::collect_advice(query);
  query.run();
  const advice::Advice advice = conclude();
  table::Document document = layout_document(query, usages, advice, options);
  const Findings findings{.samples = usages.all.samples,
                          .has_latency = usages.all.weight != 0,
                          .wait = usages.wait,
                          .lacks_ticks = query.profile().has_ticks() && usages.wait.ticks == 0};
  const table::Caveats of_recording = report_caveats(query, findings);
  document.caveats->insert(document.caveats->begin(), of_recording.begin(), of_recording.end());
  document.header = caveats::texts_of(*document.caveats);
  if (options.audience == Audience::kPeople && options.verbose) {
    const std::vector<std::string> method = method_sentences(query, findings);
    document.header.insert(document.header.begin(), method.begin(), method.end());
  }
  return document;
}

}  // namespace memprof::views
