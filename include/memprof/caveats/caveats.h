#pragma once

#include <span>
#include <string>
#include <vector>

#include "memprof/access/profile.h"
#include "memprof/query/sort_key.h"
#include "memprof/table/table.h"

// What a reader must know before believing a report. Text and JSON give the same words.
namespace memprof::caveats {

using table::Caveat;
using table::Caveats;
using table::Severity;

// These need a pass to have finished.

// A failed run, and each kind of loss with its remedy.
Caveats loss_caveats(const access::Profile& profile, const access::SampleCounts& counts);
// What kept the agent from measuring. One warning stands for all the programs that ran without it,
// and notes name more of them.
Caveats agent_caveats(const access::Profile& profile);
// Why no sample has a value for the `unknown` keys, and no tick for the `unsplit` ones.
Caveats key_caveats(const access::Profile& profile, const query::SortKeys& unknown,
                    const query::SortKeys& unsplit, bool has_unread_debug_info);

std::vector<std::string> texts_of(std::span<const Caveat> caveats);

// What a report says in words about the names of data.
// Why heap objects lack names, where any do.
Caveats heap_name_caveats(const access::Profile& profile,
                          std::span<const std::string> partly_followed_sites = {});
// What heap tracking cost the recording.
Caveats heap_cost_caveats(const access::Profile& profile);
std::vector<table::Field> heap_fields(const access::Profile& profile);

}  // namespace memprof::caveats
