#include "site_group.h"

#include <algorithm>
#include <map>
#include <set>

namespace memprof::advice {

Finding SiteGroup::finding(Kind kind) const {
  const WaitSite& site = top();
  return {.kind = kind,
          .object = site.object_name,
          .type = site.record() != nullptr ? site.record()->name : "",
          .function = site.code.function,
          .srcline = site.code.srcline,
          .wait_ns = miss_ns};
}

std::vector<SiteGroup> group_sites(
    const Survey& survey,
    const std::function<std::optional<std::string>(const WaitSite&)>& key_of) {
  std::map<std::string, SiteGroup> by_key;
  for (const WaitSite& site : survey.sites) {
    if (const auto key = site.miss_ns() != 0 ? key_of(site) : std::nullopt) {
      SiteGroup& group = by_key[*key];
      group.sites.push_back(&site);
      group.miss_ns += site.miss_ns();
    }
  }
  std::vector<SiteGroup> groups;
  for (auto& [key, group] : by_key) {
    std::ranges::stable_sort(group.sites, std::greater(), &WaitSite::miss_ns);
    groups.push_back(std::move(group));
  }
  return groups;
}

std::vector<SiteGroup> group_faults(const Survey& survey,
                                    const std::function<bool(const WaitSite&)>& has_fault,
                                    const std::function<std::string(const WaitSite&)>& key_of) {
  std::set<std::pair<std::string, std::string>> faulty;  // functions and objects
  std::set<std::string> faulty_lines;
  for (const WaitSite& site : survey.sites) {
    if (site.miss_ns() != 0 && has_fault(site)) {
      faulty.emplace(site.code.function, site.object_name);
      faulty_lines.insert(site.code.srcline);
    }
  }
  std::vector<SiteGroup> groups = group_sites(survey, [&](const WaitSite& site) {
    const bool follows_fault = site.fetched.pattern != access::Pattern::kSequential &&
                               faulty.contains({site.code.function, site.object_name});
    const bool is_unseen_copy =
        site.fetches.empty() && site.code.is_own && faulty_lines.contains(site.code.srcline);
    return has_fault(site) || follows_fault || is_unseen_copy ? std::optional(key_of(site))
                                                              : std::nullopt;
  });
  for (SiteGroup& group : groups) {
    std::ranges::stable_partition(group.sites, [&](const auto* site) { return has_fault(*site); });
  }
  std::erase_if(groups, [&](const SiteGroup& group) {
    std::uint64_t faulty_ns = 0;
    for (const WaitSite* const site : group.sites) {
      faulty_ns += has_fault(*site) ? site->miss_ns() : 0;
    }
    return 3 * faulty_ns < group.miss_ns;
  });
  return groups;
}

std::function<std::string(const WaitSite&)> by_loop(const Survey& survey) {
  // Accesses that are this near in the code are taken to be of one loop.
  constexpr std::uint64_t kLongestGapInLoop = 200;
  std::map<std::uint64_t, std::uint64_t> loop_starts;
  for (const WaitSite& site : survey.sites) {
    loop_starts[site.code.address] = site.code.address;
  }
  for (auto next = loop_starts.begin(), last = next; next != loop_starts.end(); last = next++) {
    next->second = next->first - last->first <= kLongestGapInLoop ? last->second : next->first;
  }
  // A loop goes by the line that waits most in it, so that its inlined copies are one.
  std::map<std::pair<std::string, std::uint64_t>, std::string> names;
  for (const WaitSite& site : survey.sites) {
    const std::uint64_t start = loop_starts.at(site.code.address);
    names.try_emplace({site.code.function, start},
                      site.code.is_own ? site.code.srcline : std::to_string(start));
  }
  return [loop_starts = std::move(loop_starts), names = std::move(names)](const WaitSite& site) {
    return site.code.function + ' ' +
           names.at({site.code.function, loop_starts.at(site.code.address)});
  };
}

}  // namespace memprof::advice
