#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "memprof/views/annotate.h"

namespace memprof::views {

// The samples of one instruction on one field of one object.
struct SampledCode {
  struct Key {
    access::Module* module = nullptr;  // null where there are no symbols
    std::uint64_t place = 0;
    access::NameId function = access::kNoName;
    access::NameId dso = access::kNoName;
    access::NameId object = access::kNoName;
    access::NameId field = access::kNoName;
    bool is_just_before = false;  // see KeyReader::is_just_before_ip

    bool operator==(const Key&) const = default;
  };

  Key key;
  CodeCost cost;
};

// In no order. Only with `functions`, which are sorted values of `sym`, is the data named: that
// takes debug info, which is too slow to read for every function.
void collect_sampled_code(Query& query, std::optional<std::vector<std::uint64_t>> functions,
                          std::function<void(std::vector<SampledCode>)> then);

}  // namespace memprof::views
