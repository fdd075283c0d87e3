#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "finding.h"
#include "survey.h"

namespace memprof::advice {

// What the rules share. A rule is a function that takes this, and is called once the survey is
// made. It may add passes to the query, and its findings after those: this lasts until the query
// has run.
struct Inquiry {
  query::Query& query;
  Survey survey;
  // In any order. Those that gain too little are dropped afterwards, and wide ranges narrowed.
  std::vector<Finding> findings;
  std::vector<std::string> gaps;
  std::vector<UsedTogether> used_together;

  // Whether removing all of such a wait could make a finding. It spares a rule its passes.
  bool may_matter(std::uint64_t wait_ns) const;
  // Where no level is known, time on an access is taken for misses only if the data outgrows the
  // caches.
  bool surely_misses(const WaitSite& site) const;
};

// From `low` to `high` of the wait, each from 0 to 1.
Gain part_of(std::uint64_t wait_ns, double low, double high);

}  // namespace memprof::advice
