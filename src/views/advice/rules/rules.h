#pragma once

#include "rule.h"

namespace memprof::advice {

// Each is in the file of its name.
void advise_on_structs(Inquiry& inquiry);  // split and reorder
void advise_on_sharing(Inquiry& inquiry);  // pad and shard
void advise_loop_order(Inquiry& inquiry);
void advise_prefetch(Inquiry& inquiry);
void advise_chase(Inquiry& inquiry);
void advise_on_pages(Inquiry& inquiry);  // huge pages and page faults
void advise_on_numa(Inquiry& inquiry);

}  // namespace memprof::advice
