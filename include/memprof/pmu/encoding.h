#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/abi/event_attr.h"
#include "memprof/pmu/pmu.h"

namespace memprof::pmu {

// One item of "mem-loads,ldlat=50".
struct Term {
  std::string name;
  std::optional<std::string> value;
};

// Throws UsageError for a term with no name or with nothing after its "=".
std::vector<Term> parse_terms(std::string_view text);

struct Encoding {
  std::uint32_t type = 0;
  std::array<std::uint64_t, kConfigWords> config{};
  std::optional<std::uint64_t> period;        // period=
  std::optional<std::uint64_t> frequency_hz;  // freq=

  // Sets the type, the config words and the size that they need, and nothing else.
  void apply_to(abi::EventAttr& attr) const;
};

// True for a term of the PMU's format files, and for one that every PMU takes, such as period.
bool is_term_of(const Pmu& pmu, std::string_view name);

// Encodes terms in order. A bare name is one of the PMU's sysfs aliases, or else a one-bit term.
// A repeated term replaces the earlier value, so "mem-loads,ldlat=4" gives 4; perf would OR it
// with the alias's 3. Throws Error for an unknown term, a value that does not fit, or a
// parameter ("term=?") that is left open.
Encoding encode(const Pmu& pmu, std::string_view terms);
// The same for terms among which no alias may stand.
Encoding encode_terms(const Pmu& pmu, const std::vector<Term>& terms);

}  // namespace memprof::pmu
