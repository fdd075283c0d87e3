#include "screening.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "memprof/base/ratio.h"
#include "memprof/query/aggregate.h"
#include "site_group.h"

namespace memprof::advice {
namespace {

constexpr std::size_t kScreenedFunctions = 12;
// With fewer, screening would save less than a second survey can cost.
constexpr std::size_t kFewestToScreen = 4 * kScreenedFunctions;

Screening screening_of(const query::Grouped& grouped, const access::NamePool& names) {
  struct Function {
    std::uint64_t wait_ns;
    access::NameId name;
  };
  std::vector<Function> functions;
  for (std::uint32_t row = 0; row < grouped.rows.size(); ++row) {
    const auto name = static_cast<access::NameId>(grouped.layout.value(grouped.rows.key(row), 0));
    // Code with no name has no debug info to be read.
    if (name != access::kNoName && !names[name].is_hint) {
      functions.push_back({grouped.rows.amount(row), name});
    }
  }
  Screening screening;
  if (functions.size() < kFewestToScreen) {
    return screening;
  }
  std::ranges::sort(functions, {}, [&](const Function& function) {
    return std::tuple(~function.wait_ns, std::string_view(names[function.name].text));
  });
  std::uint64_t all_ns = 0;
  std::uint64_t screened_ns = 0;
  for (std::size_t place = 0; place < functions.size(); ++place) {
    all_ns += functions[place].wait_ns;
    if (place < kScreenedFunctions) {
      screened_ns = all_ns;
    } else {
      screening.left_out.push_back(functions[place].name);
    }
  }
  std::ranges::sort(screening.left_out);
  screening.scale = ratio_of(all_ns, screened_ns);
  return screening;
}

}  // namespace

bool Screening::is_promising(const Inquiry& inquiry) const {
  using Key = std::optional<std::string>;
  const auto any_matters = [&](const auto& key_of) {
    return std::ranges::any_of(group_sites(inquiry.survey, key_of), [&](const SiteGroup& group) {
      return inquiry.may_matter(
          static_cast<std::uint64_t>(scale * static_cast<double>(group.miss_ns)));
    });
  };
  const access::NamePool& names = inquiry.query.analysis().names();
  return any_matters([](const WaitSite& site) {
           return site.record() != nullptr ? Key(site.record()->name) : std::nullopt;
         }) ||
         any_matters([&](const WaitSite& site) {
           return !names[site.code.symbol].is_hint ? Key(site.code.function) : std::nullopt;
         });
}

void collect_screening(query::Query& query, std::function<void(Screening)> then) {
  query::group(
      query,
      {.keys = query::parse_sort_keys("sym"),
       .keeps = [](const access::Access& tick) { return tick.cause != access::Cause::kNone; }},
      [&query, then = std::move(then)](const query::Grouped& grouped) {
        then(screening_of(grouped, query.analysis().names()));
      });
}

}  // namespace memprof::advice
