#include <fmt/format.h>

#include "memprof/base/text.h"
#include "rules/rules.h"
#include "site_group.h"

namespace memprof::advice {
namespace {

using symbols::Language;

constexpr double kMostBytesUsed = 32;
constexpr std::uint64_t kPageBytes = 4096;

// Swapping the loops helps only if the outer one comes back for the bytes that were skipped.
bool has_wasteful_stride(const WaitSite& site) {
  const access::FetchSummary& fetched = site.fetched;
  const bool skips_bytes = fetched.pattern == access::Pattern::kStrided ||
                           (fetched.used_bytes != 0 && fetched.used_bytes <= kMostBytesUsed);
  return fetched.stride != 0 && skips_bytes && !fetched.feeds_itself() && !site.code.is_runtime &&
         !site.scans_structs() && site.walks_several_columns();
}

std::string swapped_loops(Language language) {
  switch (language) {
    case Language::kC:
    case Language::kCxx:
      return "for (size_t i = 0; i < rows; ++i)         // was the inner loop\n"
             "  for (size_t j = 0; j < columns; ++j)    // was the outer loop\n"
             "    ... a[i][j] ...\n";
    case Language::kRust:
      return "for i in 0..rows {           // was the inner loop\n"
             "    for j in 0..columns {    // was the outer loop\n"
             "        ... a[i][j] ...\n";
    case Language::kGo:
      return "for i := 0; i < rows; i++ {           // was the inner loop\n"
             "    for j := 0; j < columns; j++ {    // was the outer loop\n"
             "        ... a[i][j] ...\n";
    case Language::kFortran:
      return "do j = 1, columns    ! was the inner loop\n"
             "  do i = 1, rows     ! was the outer loop\n"
             "    ... a(i, j) ...\n";
    case Language::kOther:
      break;
  }
  return {};
}

Finding finding_of(const SiteGroup& group) {
  const WaitSite& site = group.top();
  const access::FetchSummary& fetched = site.fetched;
  const Language language = site.code.language;
  Finding finding = group.finding(Kind::kLoopOrder);
  const double saved = 1 - fetched.used_bytes / 64;
  finding.gain = part_of(group.miss_ns, 0.7 * saved, 1.5 * saved);
  finding.summary = fmt::format("Swapping the loops {}", site.code.place_phrase());
  const std::uint64_t step = site.step_in_source();
  finding.evidence = fmt::format(
      "The inner loop steps by {}{}{}. The outer loop comes back for the rest when it has left the "
      "cache.",
      counted(step, "byte"), step >= kPageBytes ? ", to a new page each time" : "",
      fetched.used_bytes != 0
          ? fmt::format(", and uses {:.0f} of the 64 bytes of each line", fetched.used_bytes)
          : "");
  finding.edit = fmt::format(
      "Swap the loops, so that {}. If their order matters, store the array transposed. If the "
      "compiler can then vectorize the loop, or its iterations no longer need each other, that "
      "gain "
      "comes on top.",
      language == Language::kOther     ? "the inner one goes from each element to its neighbour"
      : language == Language::kFortran ? "the inner one runs over the first index"
                                       : "the inner one runs over the last index");
  finding.code = swapped_loops(language);
  return finding;
}

}  // namespace

void advise_loop_order(Inquiry& inquiry) {
  // One swap serves all the arrays of a loop.
  for (const SiteGroup& group :
       group_faults(inquiry.survey, has_wasteful_stride, by_loop(inquiry.survey))) {
    inquiry.findings.push_back(finding_of(group));
  }
}

}  // namespace memprof::advice
