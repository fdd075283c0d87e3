#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "finding.h"
#include "survey.h"

namespace memprof::advice {

// Sites that one edit serves.
struct SiteGroup {
  std::vector<const WaitSite*> sites;  // never empty; the longest wait first
  std::uint64_t miss_ns = 0;

  const WaitSite& top() const { return *sites.front(); }
  // With its names and its wait, and nothing else.
  Finding finding(Kind kind) const;
};

// Groups the sites that wait for misses by their keys, leaving out those that get none.
std::vector<SiteGroup> group_sites(
    const Survey& survey, const std::function<std::optional<std::string>(const WaitSite&)>& key_of);

// Groups the sites of which `has_fault` holds. With them go their functions' other accesses to the
// same objects, scans apart, since those wait for the same lines or their neighbours. So do
// copies of their source lines that no burst saw. A group in which those would be over two thirds
// of the wait is left out.
std::vector<SiteGroup> group_faults(const Survey& survey,
                                    const std::function<bool(const WaitSite&)>& has_fault,
                                    const std::function<std::string(const WaitSite&)>& key_of);

// A key that the sites of one loop share, whatever their objects.
std::function<std::string(const WaitSite&)> by_loop(const Survey& survey);

}  // namespace memprof::advice
