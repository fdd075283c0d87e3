#pragma once

#include "rule.h"
#include "rules/page_use.h"

// The two halves of advise_on_pages, which share one pass.
namespace memprof::advice {

// For memory that is given back and taken again.
void advise_reuse(Inquiry& inquiry, const PageUses& uses);
// For TLB walks, and for the first touch of memory that is needed once.
void advise_huge_pages(Inquiry& inquiry, const PageUses& uses);

}  // namespace memprof::advice
