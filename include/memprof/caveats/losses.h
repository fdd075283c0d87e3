#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "memprof/perfdata/losses.h"
#include "memprof/table/table.h"

namespace memprof::caveats {

// What `record` can tell the user to try, from how the recording was made.
struct LossRemedies {
  bool has_hardware = false;
  std::string_view types;       // as given to -t
  std::string_view slower;      // "a lower -F"
  std::string more_room;        // "-m 8M"
  std::string more_trace_room;  // "-m ,16M"
};

// For the end of `record`: a clause for each cause that has a count.
table::Caveats loss_summary(const perfdata::Losses& losses, const LossRemedies& remedies);

// For a report: a sentence, or nothing if `count` is zero.
table::Caveats loss_caveat(perfdata::LossCause cause, std::uint64_t count);
// Those for all that the kernel lost, and for the records of a trace that could not be decoded.
table::Caveats kernel_loss_caveats(const perfdata::Losses& losses,
                                   std::uint64_t broken_trace_records);

}  // namespace memprof::caveats
