#include "rules/pages.h"

#include <fmt/format.h>

#include "memprof/table/table.h"
#include "rules/rules.h"

namespace memprof::advice {

void advise_on_pages(Inquiry& inquiry) {
  using access::Cause;
  const auto wait_for = [&](Cause cause) {
    return inquiry.survey.all.causes.at(static_cast<std::size_t>(cause));
  };
  const query::Query& query = inquiry.query;
  // The timer has only the few ticks that come as a fault returns.
  if (const std::uint64_t system_ns = query.profile().unsampled_kernel_ns();
      inquiry.survey.is_bound && system_ns > inquiry.survey.all.cpu_ns / 4 &&
      system_ns > 2 * wait_for(Cause::kPageFault)) {
    inquiry.gaps.push_back(fmt::format(
        "The command spent {} in the kernel, which the timer did not sample. To see "
        "how much of that is page faults, record with --backend probe, if the program can "
        "take the agent.",
        table::duration_text(system_ns)));
  }
  // Hardware blames the line for a miss of both the line and the TLB.
  const bool hides_walks = !query.profile().has_bursts() && !inquiry.survey.is_bound;
  if (inquiry.may_matter(wait_for(Cause::kPageFault) + wait_for(Cause::kTlb) +
                         (hides_walks ? inquiry.survey.all.wait_ns : 0))) {
    collect_page_uses(inquiry, [&inquiry](const PageUses& uses) {
      advise_reuse(inquiry, uses);
      advise_huge_pages(inquiry, uses);
    });
  }
}

}  // namespace memprof::advice
