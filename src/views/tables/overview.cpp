#include "tables/overview.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "tables/row_parts.h"
#include "tables/wait_table.h"

namespace memprof::views {
namespace {

// The keys of the details.
enum DetailKey : std::uint8_t { kFunctionKey, kLineKey, kFieldKey, kObjectKey, kIsMappingKey };

// A second field or line that is longer would take the room of the names that matter.
constexpr std::size_t kLongestAside = 24;
// After the first, a field or object is named if it has this much of the wait that it is part of.
constexpr double kNotablePart = 0.2;
constexpr std::size_t kMostFieldsNamed = 3;
constexpr std::size_t kMostObjectsNamed = 2;
// Data with this much of its function's wait needs no share beside it.
constexpr double kNearlyAll = 0.9;

void in_bare_mapping(KeyReader& reader, access::Batch batch, query::Values out) {
  std::ranges::transform(batch, out.begin(), [&](const access::Access& access) {
    return reader.objects().find(access).kind == access::ObjectKind::kAnonymous ? 1U : 0U;
  });
}

// Nanoseconds by name. The order of the names breaks ties.
using Parts = std::map<std::string, std::uint64_t>;

std::vector<std::pair<std::string, std::uint64_t>> largest_first(const Parts& parts) {
  std::vector<std::pair<std::string, std::uint64_t>> sorted(parts.begin(), parts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& part) { return part.second; });
  return sorted;
}

std::string largest_of(const Parts& parts) {
  return parts.empty() ? "" : largest_first(parts).front().first;
}

// Of "vector.h:9 inlined at a.cpp:3, a.cpp:20", the innermost line in the function's own file.
std::string own_line(std::string_view lines) {
  constexpr std::string_view kLink = " inlined at ";
  const std::size_t link = lines.find(kLink);
  if (link == std::string_view::npos) {
    return std::string(lines);
  }
  std::vector<std::string_view> frames = split(lines.substr(link + kLink.size()), ',');
  frames.insert(frames.begin(), lines.substr(0, link));
  const auto file_of = [](std::string_view frame) { return frame.substr(0, frame.rfind(':')); };
  return std::string(*std::ranges::find(frames, file_of(frames.back()), file_of));
}

struct ObjectParts {
  Parts fields;
  Parts lines;
  bool is_mapping = false;
};

struct FunctionParts {
  Parts lines;
  Parts objects;  // what has no address is under the empty name
  std::map<std::string, ObjectParts> by_object;
};

struct NamedFields {
  std::string text;  // "Particle::x, vx"; empty if none is worth naming
  std::uint64_t wait_ns = 0;
};

NamedFields named_fields(const Parts& fields, std::uint64_t whole) {
  NamedFields result;
  std::string& text = result.text;
  std::string_view type;
  std::size_t named = 0;
  const auto sorted = largest_first(fields);
  for (const auto& [field, cost] : sorted) {
    if (named++ == kMostFieldsNamed || ratio_of(cost, whole) < kNotablePart) {
      break;
    }
    const std::size_t scope = field.rfind("::");
    const std::string_view its_type =
        std::string_view(field).substr(0, scope == std::string::npos ? 0 : scope + 2);
    const std::string_view name =
        std::string_view(field).substr(its_type == type ? type.size() : 0);
    if (!text.empty() && name.size() > kLongestAside) {
      break;
    }
    text.append(text.empty() ? "" : ", ").append(name);
    type = its_type;
    result.wait_ns += cost;
  }
  return result;
}

class OverviewMaker {
 public:
  OverviewMaker(const Grouped& functions, const Ranking& ranking, const access::NamePool& names,
                bool by_cpu_time)
      : functions_(functions), ranking_(ranking), names_(names), by_cpu_time_(by_cpu_time) {
    for (const std::uint32_t row : ranking.rows) {
      parts_.try_emplace(function_of(row));
    }
  }

  void add_details(const Grouped& details) {
    for (std::uint32_t row = 0; row < details.rows.size(); ++row) {
      const auto value = [&](DetailKey key) {
        return details.layout.value(details.rows.key(row), key);
      };
      const auto name = [&](DetailKey key) -> const access::Name& {
        return names_[static_cast<access::NameId>(value(key))];
      };
      const auto function = parts_.find(value(kFunctionKey));
      const std::uint64_t cost = cost_of(query::sums_of(details.rows, row).wait);
      if (function == parts_.end() || cost == 0) {
        continue;
      }
      function->second.objects[name(kObjectKey).text] += cost;
      ObjectParts& object = function->second.by_object[name(kObjectKey).text];
      object.is_mapping |= value(kIsMappingKey) != 0;
      if (value(kLineKey) != 0 && !name(kLineKey).is_hint) {
        const std::string line = own_line(name(kLineKey).text);
        function->second.lines[line] += cost;
        object.lines[line] += cost;
      }
      if (value(kFieldKey) != 0 && !name(kFieldKey).is_hint) {
        object.fields[name(kFieldKey).text] += cost;
      }
    }
  }

  Overview make(std::span<const access::EventTraits> tables, access::Measure measure) {
    const access::WaitSum& all = ranking_.all.wait;
    const query::JoinedRows joined(functions_.rows, tables);
    std::vector<table::Row> rows;
    bool has_lines = false;
    for (std::size_t place = 0; place < ranking_.rows.size(); ++place) {
      const std::uint64_t function = function_of(ranking_.rows[place]);
      const access::WaitSum sum = joined.sums(ranking_.rows[place]).wait;
      if (cost_of(sum) == 0) {
        break;
      }
      const FunctionParts& parts = parts_.at(function);
      // So that the line is one that touches the data under it.
      const Parts& top_lines = parts.by_object.at(largest_of(parts.objects)).lines;
      const std::string line =
          largest_of(by_cpu_time_ || top_lines.empty() ? parts.lines : top_lines);
      has_lines |= !line.empty();
      table::Row& row = rows.emplace_back(
          table::Row{{cost_of(sum), share_cell(cost_of(sum), all.cpu_ns), cause_text(sum),
                      functions_.layout.keys().front()->cell(function, names_), line}});
      if (!by_cpu_time_) {
        add_data(row, parts, line, sum.wait_ns);
      }
      add_callers(row, place);
    }
    overview_.table = frame(measure, has_lines);
    overview_.table.set_rows(std::move(rows));
    return std::move(overview_);
  }

 private:
  std::uint64_t function_of(std::uint32_t row) const {
    return functions_.layout.value(functions_.rows.key(row), 0);
  }
  std::uint64_t cost_of(const access::WaitSum& sum) const {
    return by_cpu_time_ ? sum.cpu_ns : sum.wait_ns;
  }

  table::Table frame(access::Measure measure, bool has_lines) const {
    using table::Fit;
    const table::Column cpu_time{"cpu_ns", "CPU time", Fit::kNumber, "-", 0, true};
    const bool has_causes = !by_cpu_time_ && knows_a_cause(ranking_.all.wait);
    return {.columns = {by_cpu_time_ ? cpu_time : wait_column(measure),
                        {"share", "Of CPU", Fit::kNumber, "-", 0},
                        {"cause", has_causes ? "Cause" : ""},
                        {"sym", "Function", Fit::kSymbol, "not known"},
                        {"srcline", has_lines ? "Hottest line" : "", Fit::kName}},
            .child_key = "details",
            .child_columns = {{"kind", "Kind", Fit::kWhole, ""},
                              {"field", "Field", Fit::kSymbol, ""},
                              {"link", "Link", Fit::kWhole, ""},
                              {"name", "Name", Fit::kSymbol, ""},
                              {"part", "Part", Fit::kWhole, ""},
                              {"line", "Line", Fit::kName, ""}},
            .has_phrases = true};
  }

  void add_data(table::Row& row, const FunctionParts& parts, const std::string& line,
                std::uint64_t wait_ns) {
    std::size_t named = 0;
    for (const auto& [name, cost] : largest_first(parts.objects)) {
      if (named == kMostObjectsNamed || (named != 0 && ratio_of(cost, wait_ns) < kNotablePart)) {
        break;
      }
      const ObjectParts& object = parts.by_object.at(name);
      const NamedFields fields = named_fields(object.fields, cost);
      const bool has_fields = !fields.text.empty();
      if (name.empty() && !has_fields) {
        continue;
      }
      ++named;
      overview_.shows_unnamed_heap |= object.is_mapping;
      const std::string its_line = largest_of(object.lines);
      // The phrase starts with the fields, so its figure is read as theirs.
      const std::uint64_t stated_ns = has_fields ? fields.wait_ns : cost;
      const bool has_aside = ratio_of(stated_ns, wait_ns) < kNearlyAll;
      const bool has_line =
          has_aside && !its_line.empty() && its_line != line && its_line.size() <= kLongestAside;
      const std::string amount = "(" + table::duration_text(stated_ns) + (has_line ? "," : ")");
      // What has no name is "in [heap]" already.
      const bool needs_link = has_fields && !name.empty() && !name.starts_with("in ");
      row.children.push_back(
          {{std::string("data:"), has_fields ? table::Cell(fields.text) : table::Cell(),
            needs_link ? table::Cell(std::string("in")) : table::Cell(),
            name.empty() ? table::Cell() : name, has_aside ? table::Cell(amount) : table::Cell(),
            has_line ? table::Cell(its_line + ")") : table::Cell()}});
    }
  }

  void add_callers(table::Row& row, std::size_t place) const {
    if (ranking_.callers.empty() || ranking_.callers[place].empty()) {
      return;
    }
    table::Cell path =
        path_cell(query::path_of(*functions_.callers, ranking_.callers[place].front()), names_,
                  Audience::kPeople);
    if (std::holds_alternative<std::string>(path)) {
      const bool is_only = ranking_.callers[place].size() == 1;
      row.children.push_back(
          {{std::string(is_only ? "callers:" : "top callers:"), {}, {}, std::move(path), {}, {}}});
    }
  }

  const Grouped& functions_;
  const Ranking& ranking_;
  const access::NamePool& names_;
  bool by_cpu_time_;
  std::unordered_map<std::uint64_t, FunctionParts> parts_;  // of the ranking's functions
  Overview overview_;
};

}  // namespace

SortKeys overview_detail_keys() {
  static constexpr SortKey kIsMapping{
      "is_mapping", "", query::ValueKind::kNumber, query::Needs::kHistory, in_bare_mapping, ""};
  SortKeys keys = query::parse_sort_keys("sym,srcline,field");
  keys.insert(keys.end(), {&query::object_with_site_key(), &kIsMapping});
  return keys;
}

Overview make_overview(const Grouped& functions, const Grouped& details,
                       std::span<const access::EventTraits> tables, const Ranking& ranking,
                       const access::NamePool& names, access::Measure measure, bool by_cpu_time) {
  OverviewMaker maker(functions, ranking, names, by_cpu_time);
  maker.add_details(details);
  return maker.make(tables, measure);
}

}  // namespace memprof::views
