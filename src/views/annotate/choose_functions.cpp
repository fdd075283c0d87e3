#include "annotate/choose_functions.h"

#include <algorithm>
#include <memory>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "annotate/sampled_code.h"
#include "memprof/base/error.h"
#include "memprof/base/ratio.h"
#include "memprof/base/text.h"

namespace memprof::views {
namespace {

// Of the whole cost. A function with less is annotated only by name, or if it is the first.
constexpr double kLeastFunctionShare = 0.01;

// It may be typed without its namespaces and class, too.
bool ends_with_function(std::string_view name, std::string_view typed) {
  const std::string_view scopes = name.substr(0, name.rfind('('));
  for (std::size_t at = scopes.find("::"); at < scopes.size(); at = scopes.find("::", at + 2)) {
    const std::string_view before = name.substr(0, at);
    if (std::ranges::count(before, '<') == std::ranges::count(before, '>') &&
        query::is_function_called(name.substr(at + 2), typed)) {
      return true;
    }
  }
  return false;
}

bool is_inlined_at(const SampledCode::Key& code, std::string_view typed) {
  return code.module != nullptr &&
         std::ranges::any_of(code.module->source_frames(code.place), [&](const auto& frame) {
           return query::is_function_called(frame.function, typed) ||
                  ends_with_function(frame.function, typed);
         });
}

class FunctionChooser {
 public:
  FunctionChooser(const Grouped& grouped, const access::NamePool& names, AnnotateOptions options)
      : names_(names), options_(std::move(options)) {
    for (std::uint32_t row = 0; row < grouped.rows.size(); ++row) {
      const auto name = [&](std::size_t key) {
        return static_cast<access::NameId>(grouped.layout.value(grouped.rows.key(row), key));
      };
      const RowSums sums = query::sums_of(grouped.rows, row);
      ranked_.push_back({name(0), name(1), sums});
      all_.add({sums.wait, sums.amount});
    }
    const std::vector<std::uint32_t> ranks = names.ranks();
    std::ranges::sort(ranked_, {}, [&](const SampledFunction& each) {
      return std::tuple(~each.sums.amount, ~each.sums.wait.cpu_ns, ~each.sums.samples,
                        ranks[each.sym], ranks[each.dso]);
    });
    for (const std::string& typed : options_.functions) {
      if (!choose_if(query::is_function_called, typed) && !choose_if(ends_with_function, typed)) {
        unmet_.push_back(typed);
      }
    }
  }

  bool has_unmet_names() const { return !unmet_.empty(); }

  void find_inlined(std::span<const SampledCode> sampled) {
    for (const std::string& typed : unmet_) {
      bool is_met = false;
      for (const SampledCode& code : sampled) {
        if (is_inlined_at(code.key, typed)) {
          named_.insert(code.key.function);
          is_met = true;
        }
      }
      if (!is_met) {
        throw no_such_function(typed);
      }
    }
  }

  ChosenFunctions finish() const {
    ChosenFunctions chosen{all_};
    for (const SampledFunction& function : ranked_) {
      const bool is_wanted = options_.functions.empty() || named_.contains(function.sym);
      const bool is_worth_it = !options_.functions.empty() || chosen.functions.empty() ||
                               options_.most_functions == query::kAllRows || is_notable(function);
      if (is_wanted && is_worth_it && chosen.functions.size() < options_.most_functions) {
        chosen.functions.push_back(function);
      } else if (is_wanted) {
        ++chosen.left_out;
      }
    }
    return chosen;
  }

 private:
  bool choose_if(bool (*is_called)(std::string_view, std::string_view), std::string_view typed) {
    bool any = false;
    for (const SampledFunction& function : ranked_) {
      if (names_[function.sym].text == typed || is_called(names_[function.sym].text, typed)) {
        named_.insert(function.sym);
        any = true;
      }
    }
    return any;
  }

  bool is_notable(const SampledFunction& function) const {
    return all_.amount != 0
               ? ratio_of(function.sums.amount, all_.amount) >= kLeastFunctionShare
               : all_.wait.cpu_ns == 0 ||
                     ratio_of(function.sums.wait.cpu_ns, all_.wait.cpu_ns) >= kLeastFunctionShare;
  }

  Error no_such_function(const std::string& typed) const {
    std::vector<std::string> known;
    for (const SampledFunction& function : ranked_) {
      const std::string& name = names_[function.sym].text;
      const std::string bare = name.substr(0, name.find_first_of("(<"));
      known.insert(known.end(), {bare, bare.substr(bare.find_last_of(": ") + 1)});
    }
    const auto nearest = nearest_name(typed, known);
    return {fmt::format("no sample is in a function called '{}'", typed),
            fmt::format("{}'memprof report --sort=sym' lists the sampled ones",
                        nearest ? "did you mean '" + *nearest + "'? " : "")};
  }

  const access::NamePool& names_;
  AnnotateOptions options_;
  CodeCost all_;
  std::vector<SampledFunction> ranked_;
  std::set<access::NameId> named_;
  std::vector<std::string> unmet_;
};

}  // namespace

void choose_functions(Query& query, const AnnotateOptions& options,
                      const std::function<void(ChosenFunctions)>& then) {
  query::group(query,
               {.keys = query::parse_sort_keys("sym,dso"), .amount_of = &access::Access::amount},
               [&query, options, then](const Grouped& grouped) {
                 const auto chooser =
                     std::make_shared<FunctionChooser>(grouped, query.analysis().names(), options);
                 if (!chooser->has_unmet_names()) {
                   then(chooser->finish());
                   return;
                 }
                 collect_sampled_code(query, std::nullopt,
                                      [chooser, then](const std::vector<SampledCode>& sampled) {
                                        chooser->find_inlined(sampled);
                                        then(chooser->finish());
                                      });
               });
}

}  // namespace memprof::views
