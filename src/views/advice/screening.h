#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "rule.h"

// A survey reads the debug info of every function that waits, which takes seconds in a compiler or
// a virtual machine. Yet it seldom finds anything there: no function waits for long, and only a
// struct or an inlined function that many of them share could. If there is one, it shows among the
// functions that wait most. So a first survey is of those alone.
namespace memprof::advice {

struct Screening {
  std::vector<std::uint64_t> left_out;  // sorted values of the key `sym`
  // The wait of all named functions, as a multiple of that of the ones that are not left out.
  double scale = 1;

  // Whether a struct or a function would matter if it had the same share in those left out.
  bool is_promising(const Inquiry& inquiry) const;
};

// After the query's next pass. It leaves nothing out of a program with few waiting functions.
void collect_screening(query::Query& query, std::function<void(Screening)> then);

}  // namespace memprof::advice
