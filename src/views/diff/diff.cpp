#include "memprof/views/diff/diff.h"

#include <utility>

#include "caveats.h"
#include "comparer.h"

namespace memprof::diff {

Comparison compare(query::Query& before, query::Query& after, const Options& options) {
  const BeforeAndAfter<std::string> names{before.profile().recording().name(),
                                          after.profile().recording().name()};
  Reading reading = read_pair(before, after, options, names);
  // Its CPU time may be known, but one such run is all start-up.
  for (const RecordingCosts& side : reading.costs) {
    if (!side.has_samples) {
      throw no_samples_error(side);
    }
  }
  return judge(std::move(reading), options, nullptr, {"in " + names[0], "in " + names[1]})
      .comparison;
}

}  // namespace memprof::diff
