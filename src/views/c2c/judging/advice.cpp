#include <algorithm>
#include <string>

#include <fmt/format.h>

#include "judging/labels.h"
#include "judging/remedies.h"

namespace memprof::c2c {
namespace {

std::string on_doubt(Doubt doubt, Sharing if_at_once) {
  switch (doubt) {
    case Doubt::kNoStores:
      return "Record stores as well, to see whether any thread writes this line.";
    case Doubt::kNoTimes:
      return "Record with times, to see whether these threads use the line at once.";
    case Doubt::kOneCpu:
      return fmt::format(
          "These threads took turns on one CPU, so the line did not have to move: record them on "
          "separate CPUs{}.",
          if_at_once == Sharing::kUnknown
              ? ""
              : fmt::format(", where this may be {} sharing", sharing_name(if_at_once)));
    case Doubt::kConditionalStore:
      return "These threads load this line at once and may then store to it, but a timer cannot "
             "tell whether they do: if so it is contended. The probe backend or a PMU can tell.";
    case Doubt::kNoWriter:
      return "No writer was seen while another thread used this line, and reading alone is not "
             "contention: if it is written, record a longer run.";
    case Doubt::kInTurns:
      return "Threads used this line one after the other, which is not contention.";
    case Doubt::kNone:
    case Doubt::kFewSamples:
      break;
  }
  return "Too few samples show these threads here at once: record a longer run, or with a higher "
         "-F.";
}

std::string on_true_sharing(const Labels& labels, const Offsets& shared, const Sharding& sharding) {
  const Offsets unsure = labels.pick([](const ByteUse& use) { return use.may_be_bystander; });
  std::string advice = fmt::format("Padding will not help, since the threads share {}: {}.",
                                   sharding.data, sharding.cure);
  if (!unsure.empty()) {
    advice +=
        fmt::format(" But too few samples show whether to move {} away, so record a longer run.",
                    labels.list_apart(unsure, shared).first);
  }
  return advice;
}

std::string on_contention(SharedLine& line, const Judgement& judgement, std::uint32_t line_size) {
  const Labels labels(line, judgement);
  std::string advice;
  if (line.verdict != Sharing::kTrue) {
    advice = line.remedies.emplace_back(find_padding(line, labels, line_size)).edit;
  }
  // What all the threads write stays shared wherever it is put.
  const Offsets shared = labels.pick([](const ByteUse& use) {
    return use.role == OffsetRole::kShared && (!use.is_bystander || has_rival_writers(use));
  });
  if (shared.empty()) {
    return advice;
  }
  Sharding sharding = find_sharding(line, labels, shared);
  advice += line.verdict == Sharing::kTrue
                ? on_true_sharing(labels, shared, sharding)
                : fmt::format(" But padding will not help {}, which the threads truly share: {}.",
                              sharding.data, sharding.cure);
  if (sharding.remedy) {
    line.remedies.push_back(std::move(*sharding.remedy));
  }
  return advice;
}

}  // namespace

void advise(SharedLine& line, const Judgement& judgement, std::uint32_t line_size) {
  if (line.verdict == Sharing::kUnknown) {
    line.advice = on_doubt(line.doubt, judgement.verdict);
    return;
  }
  line.advice = on_contention(line, judgement, line_size);
  if (std::ranges::any_of(line.offsets, &Offset::may_have_more_writers)) {
    line.advice +=
        " A reader here may also write: its store follows a branch, which a timer can miss.";
  }
}

}  // namespace memprof::c2c
