#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <tuple>
#include <utility>

#include "caches.h"
#include "memprof/base/ratio.h"
#include "rules/rules.h"
#include "screening.h"

namespace memprof::advice {
namespace {

struct KindTraits {
  KindName name;
  double most_later_costs = 0;  // of its wait
};

// By Kind.
constexpr auto kKinds = std::to_array<KindTraits>({
    {{"split", "Few bytes of each line are used"}, 0.5},
    {{"reorder", "Fields that are used together lie apart"}, 0.5},
    {{"loop_order", "A stride wastes lines"}, 0.5},
    {{"prefetch", "Misses could overlap, and do not"}, 0.25},
    {{"chase", "Each miss needs the last"}, 0.5},
    {{"huge_pages", "Small pages cost TLB walks or page faults"}},
    {{"page_faults", "Page faults"}, 0.25},
    {{"pad", "False sharing"}, 1},
    {{"shard", "True sharing"}, 1},
    {{"numa", "Remote memory"}},
});

constexpr auto kRules = std::to_array<void (*)(Inquiry&)>({
    advise_on_structs,
    advise_on_sharing,
    advise_loop_order,
    advise_prefetch,
    advise_chase,
    advise_on_pages,
    advise_on_numa,
});

// Shares of the CPU time. A smaller gain is lost in the noise of a run, and a wider range is no
// forecast.
constexpr double kLeastGain = 0.04;
constexpr double kWidestRange = 0.39;
// Some work always remains.
constexpr double kMostGain = 0.98;

constexpr std::string_view kOrderUnseen =
    "This recording does not show the order of accesses, so it gives no advice on loop order or "
    "prefetching. On x86-64, 'memprof record --backend probe' does, if the program can take "
    "the agent.";

// After a miss, the work that needs it no longer overlaps with other work, and a core that loses a
// line drops what it had begun. Those ticks fall on any instruction, so they are no sampled wait.
// A timer's bound already has most of them.
std::uint64_t most_later_costs_ns(const Finding& finding, const Survey& survey) {
  constexpr double kMostOfOtherTime = 0.6;
  const double of_wait = kKinds.at(static_cast<std::size_t>(finding.kind)).most_later_costs;
  return survey.is_bound
             ? 0
             : std::min(
                   part_of(finding.wait_ns, 0, of_wait).high_ns,
                   part_of(survey.all.cpu_ns - survey.all.wait_ns, 0, kMostOfOtherTime).high_ns);
}

// A rule's gain is a share of the true wait, which may be more than was sampled.
void allow_for_true_wait(Finding& finding, const Survey& survey) {
  finding.most_wait_ns = std::min(finding.wait_ns + survey.all.error_of_part_ns(finding.wait_ns) +
                                      most_later_costs_ns(finding, survey),
                                  survey.all.cpu_ns);
  Gain& gain = finding.gain;
  gain.high_ns =
      std::min(part_of(finding.most_wait_ns, 0, ratio_of(gain.high_ns, finding.wait_ns)).high_ns,
               part_of(survey.all.cpu_ns, 0, kMostGain).high_ns);
  gain.low_ns = std::min({gain.low_ns, gain.high_ns, finding.wait_ns});
}

// Two standard errors of the number of its ticks, as a time.
std::uint64_t chance_in(const Finding& finding, const access::WaitSum& all) {
  return static_cast<std::uint64_t>(
      2 * std::sqrt(static_cast<double>(finding.wait_ns) * ratio_of(all.cpu_ns, all.ticks)));
}

void keep_middle(Gain& gain, std::uint64_t cpu_ns) {
  const auto widest = static_cast<std::uint64_t>(kWidestRange * static_cast<double>(cpu_ns));
  if (gain.high_ns - gain.low_ns > widest) {
    gain.low_ns = gain.middle_ns() - widest / 2;
    gain.high_ns = gain.low_ns + widest;
  }
}

void apply_rules(Inquiry& inquiry) {
  if (access::judge_wait(inquiry.survey.all) == access::WaitVerdict::kWaits) {
    for (const auto rule : kRules) {
      rule(inquiry);
    }
    if (!inquiry.survey.sees_order) {
      inquiry.gaps.emplace_back(kOrderUnseen);
    }
  }
}

Advice conclude(Inquiry& inquiry) {
  Advice advice{inquiry.survey.all, std::move(inquiry.findings), std::move(inquiry.gaps),
                std::move(inquiry.used_together)};
  const query::Query& query = inquiry.query;
  advice.whole_cpu_ns =
      advice.all.cpu_ns + (query.filter().sentence() ? 0 : query.profile().unsampled_kernel_ns());
  std::ranges::stable_sort(advice.used_together, std::greater(), &UsedTogether::wait_ns);
  // The error of a small wait is large, and must not make a finding of it.
  std::erase_if(advice.findings, [&](const Finding& finding) {
    return !inquiry.may_matter(std::min(finding.gain.middle_ns(), finding.wait_ns));
  });
  // Nor must a handful of ticks.
  const auto unsure = std::erase_if(advice.findings, [&](const Finding& finding) {
    return !inquiry.may_matter(finding.wait_ns -
                               std::min(finding.wait_ns, chance_in(finding, advice.all)));
  });
  if (unsure != 0 && advice.findings.empty()) {
    advice.gaps.emplace_back(
        "There may be a fault, but too few samples show it. Record a longer run.");
  }
  for (Finding& finding : advice.findings) {
    allow_for_true_wait(finding, inquiry.survey);
    keep_middle(finding.gain, advice.all.cpu_ns);
  }
  std::ranges::sort(advice.findings, {}, [](const Finding& finding) {
    return std::tuple(~finding.gain.middle_ns(), finding.kind, std::string_view(finding.evidence));
  });
  return advice;
}

}  // namespace

const KindName& name_of(Kind kind) { return kKinds.at(static_cast<std::size_t>(kind)).name; }

bool Inquiry::may_matter(std::uint64_t wait_ns) const {
  return ratio_of(wait_ns, survey.all.cpu_ns) >= kLeastGain;
}

bool Inquiry::surely_misses(const WaitSite& site) const {
  return !survey.is_bound || Caches(query.profile()).are_outgrown_by(site.working_set());
}

Gain part_of(std::uint64_t wait_ns, double low, double high) {
  const auto part = [&](double share) {
    return static_cast<std::uint64_t>(std::clamp(share, 0.0, 1.0) * static_cast<double>(wait_ns));
  };
  return {part(low), part(high)};
}

std::function<Advice()> collect_advice(query::Query& query) {
  const auto inquiry = std::make_shared<Inquiry>(Inquiry{query});
  if (!query.profile().has_ticks()) {
    return [] { return Advice(); };
  }
  collect_survey(query, {}, [inquiry](Survey survey) {
    inquiry->survey = std::move(survey);
    apply_rules(*inquiry);
  });
  return [inquiry] { return conclude(*inquiry); };
}

std::function<Advice()> collect_findings(query::Query& query) {
  if (!query.profile().has_ticks()) {
    return collect_advice(query);
  }
  struct FirstLook {
    Inquiry inquiry;
    bool is_whole = false;
    bool is_promising = false;
  };
  const auto first = std::make_shared<FirstLook>(FirstLook{{query}});
  collect_screening(query, [&query, first](const Screening& screening) {
    collect_survey(query, screening.left_out, [first, screening](Survey survey) {
      first->inquiry.survey = std::move(survey);
      first->is_whole = screening.left_out.empty();
      first->is_promising = !first->is_whole && screening.is_promising(first->inquiry);
      if (!first->is_promising) {
        apply_rules(first->inquiry);
      }
    });
  });
  return [&query, first] {
    Advice advice = conclude(first->inquiry);
    // No figure is given from a part of the sites.
    if (first->is_whole || (!first->is_promising && advice.findings.empty())) {
      return advice;
    }
    const auto conclude_whole = collect_advice(query);
    query.run();
    return conclude_whole();
  };
}

}  // namespace memprof::advice
