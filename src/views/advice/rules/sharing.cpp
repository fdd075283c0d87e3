#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "memprof/views/c2c/contention.h"
#include "rules/rules.h"

namespace memprof::advice {
namespace {

using c2c::Remedy;

// Enough for a table of counters. Those with a verdict come first.
constexpr std::uint64_t kMostLines = 512;

// Of the time of a contended atomic instruction, the part that is not its own. A timer counts all.
constexpr double kTransferOfAtomic = 0.8;
// A plain access or a lock hides little work behind its wait, so nearly all of that is saved.
constexpr double kLeastOfPlainWait = 0.6;
// A queue's index still has to move whenever the queue is nearly empty or full.
constexpr double kLeastOfQueueWait = 0.4;

// The lines that one edit mends, worst first.
struct MendedLines {
  Remedy remedy;  // of the worst, with the members that the others add
  std::vector<const c2c::SharedLine*> lines;
  std::vector<std::string> other_edits;
  std::uint64_t wait_ns = 0;
  std::uint64_t atomic_wait_ns = 0;  // of the offsets that atomic instructions write

  bool is_atomic() const { return 2 * atomic_wait_ns > wait_ns; }
};

std::size_t threads_of(std::span<const c2c::SharedLine* const> lines) {
  std::set<std::uint32_t> threads;
  for (const c2c::SharedLine* line : lines) {
    for (const c2c::Offset& offset : line->offsets) {
      threads.insert(offset.readers.begin(), offset.readers.end());
      threads.insert(offset.writers.begin(), offset.writers.end());
    }
  }
  return threads.size();
}

void add_line(MendedLines& mended, const c2c::SharedLine& line, const Remedy& remedy) {
  if (mended.lines.empty()) {
    mended.remedy = remedy;
  } else if (remedy.type != nullptr && mended.remedy.type != nullptr &&
             remedy.type->shape == mended.remedy.type->shape &&
             !std::ranges::includes(mended.remedy.line_starts, remedy.line_starts)) {
    mended.remedy.line_starts.insert(remedy.line_starts.begin(), remedy.line_starts.end());
    mended.other_edits.push_back(remedy.edit);
  }
  mended.lines.push_back(&line);
  for (const c2c::Offset& offset : line.offsets) {
    if (std::ranges::count(remedy.offsets, offset.offset) != 0) {
      mended.wait_ns += offset.sums.amount;
      mended.atomic_wait_ns += offset.update != decode::Update::kNotAtomic ? offset.sums.amount : 0;
    }
  }
}

std::vector<MendedLines> group_by_edit(const c2c::Contention& contention) {
  std::map<std::pair<bool, std::string>, MendedLines> groups;
  for (const c2c::SharedLine& line : contention.lines) {
    for (const Remedy& remedy : line.remedies) {
      add_line(groups[{remedy.pads(), remedy.subject}], line, remedy);
    }
  }
  // An array spreads its samples over many lines, of which only some get enough for a verdict.
  for (const c2c::SharedLine& line : contention.lines) {
    MendedLines* likest = nullptr;
    for (auto& [key, group] : groups) {
      if (line.doubt == c2c::Doubt::kFewSamples && !line.name.is_hint &&
          line.name.text == group.lines.front()->name.text &&
          (likest == nullptr || group.wait_ns > likest->wait_ns)) {
        likest = &group;
      }
    }
    if (likest != nullptr) {
      likest->atomic_wait_ns += likest->is_atomic() ? line.sums.amount : 0;
      likest->wait_ns += line.sums.amount;
    }
  }
  std::vector<MendedLines> all;
  all.reserve(groups.size());
  for (auto& [key, group] : groups) {
    all.push_back(std::move(group));
  }
  return all;
}

// The CPU time for which the threads were contending, which leaves out a program's other phases.
std::uint64_t contending_ns(const MendedLines& mended) {
  std::vector<timeline::Range> episodes;
  std::size_t cpus = 2;
  for (const c2c::SharedLine* line : mended.lines) {
    episodes.insert(episodes.end(), line->episodes.begin(), line->episodes.end());
    cpus = std::max(cpus, std::min(line->cpus.size(), threads_of({&line, 1})));
  }
  std::ranges::sort(episodes, {}, &timeline::Range::first);
  std::uint64_t elapsed = 0;
  std::uint64_t end = 0;
  for (const timeline::Range& episode : episodes) {
    elapsed += std::max(episode.last, end) - std::max(episode.first, end);
    end = std::max(episode.last, end);
  }
  return elapsed * cpus;
}

Gain gain_of(const MendedLines& mended, const Survey& survey) {
  const Remedy::Kind kind = mended.remedy.kind;
  if (kind == Remedy::Kind::kPadAndCache) {
    return part_of(mended.wait_ns, kLeastOfQueueWait, 1);
  }
  if (kind == Remedy::Kind::kShardLock || !mended.is_atomic()) {
    return part_of(mended.wait_ns, kLeastOfPlainWait, 1);
  }
  // While an atomic instruction waits for its line, the core gets on with the arithmetic after it.
  // That work remains. So the smaller the wait's share of the threads' time, the less of it is
  // sure to be saved.
  const double transfer = survey.is_bound ? kTransferOfAtomic : 1;
  const std::uint64_t busy_ns =
      std::max(std::min(contending_ns(mended), survey.all.cpu_ns), mended.wait_ns);
  const double share = transfer * ratio_of(mended.wait_ns, busy_ns);
  // Padding leaves the instruction's own time, and sharding takes that too.
  const double removed = kind == Remedy::Kind::kPad ? transfer : 1;
  return part_of(mended.wait_ns, removed * share, removed);
}

// The user's own code that uses the worst line most, or else the call that leads there.
void set_place(Finding& finding, const MendedLines& mended) {
  const c2c::SharedLine& worst = *mended.lines.front();
  std::vector<const c2c::CodeUse*> uses;
  for (const c2c::Offset& offset : worst.offsets) {
    for (const c2c::CodeUse& use : offset.code) {
      uses.push_back(&use);
    }
  }
  const c2c::CodeUse& busiest = **std::ranges::max_element(uses, {}, [&](const c2c::CodeUse* use) {
    return std::tuple(use->is_own, mended.remedy.pads() || use->writes, use->samples);
  });
  const bool has_own_caller = !busiest.is_own && !busiest.caller_line.text.empty();
  finding.function = (has_own_caller ? busiest.caller : busiest.function).text;
  finding.srcline = (has_own_caller ? busiest.caller_line : busiest.source_line).text;
}

std::string evidence_of(const MendedLines& mended) {
  std::uint64_t handovers = 0;
  for (const c2c::SharedLine* line : mended.lines) {
    handovers += line->handovers;
  }
  return fmt::format(
      "{} were seen to take {} from each other {}, {} ('memprof c2c' has the offsets).{}",
      counted(threads_of(mended.lines), "thread"), counted(mended.lines.size(), "cache line"),
      counted(handovers, "time"),
      mended.remedy.pads() ? "for different data" : "to write the same bytes",
      mended.remedy.kind == Remedy::Kind::kShardLock
          ? " Time spent spinning or in the kernel is not counted, so the edit may save more."
          : "");
}

Finding finding_for(const MendedLines& mended, const Survey& survey, std::uint32_t line_size) {
  const Remedy& remedy = mended.remedy;
  Finding finding{.kind = remedy.pads() ? Kind::kPad : Kind::kShard,
                  .object = mended.lines.front()->name.text,
                  .type = remedy.type != nullptr ? remedy.type->name : "",
                  .wait_ns = mended.wait_ns,
                  .gain = gain_of(mended, survey),
                  .summary = remedy.summary,
                  .evidence = evidence_of(mended),
                  .edit = remedy.edit};
  for (const std::string& edit : mended.other_edits) {
    finding.edit += " " + edit;
  }
  if (const auto declaration = c2c::declaration_for(remedy, line_size)) {
    finding.code = declaration->text;
    if (declaration->size != 0) {
      finding.edit += fmt::format(" As below, {} has {}.", declaration->name,
                                  counted(declaration->size, "byte"));
    }
    for (const std::string& caution : declaration->cautions) {
      // The edit has spoken of the allocator, if the data is on the heap.
      finding.edit += caution.find("malloc") == std::string::npos ? " " + caution : "";
    }
  }
  set_place(finding, mended);
  return finding;
}

void add_gaps(Inquiry& inquiry, const c2c::Contention& contention) {
  if (contention.cannot_judge) {
    inquiry.gaps.push_back(*contention.cannot_judge);
    return;
  }
  if (auto warning = c2c::hidden_writes_warning(contention)) {
    inquiry.gaps.push_back(std::move(*warning));
  }
  std::set<c2c::Doubt> doubts;
  for (const c2c::SharedLine& line : contention.lines) {
    if (line.verdict == c2c::Sharing::kUnknown && inquiry.may_matter(line.sums.amount) &&
        doubts.insert(line.doubt).second) {
      inquiry.gaps.push_back(fmt::format(
          "Threads may contend for {}. {}",
          line.name.text.empty() ? "a line" : "a line of " + line.name.text, line.advice));
    }
  }
}

bool may_contend(const Inquiry& inquiry) {
  const Survey& survey = inquiry.survey;
  const std::uint64_t other_core =
      survey.all.causes.at(static_cast<std::size_t>(access::Cause::kOtherCore));
  return survey.has_many_threads &&
         inquiry.may_matter(survey.is_bound ? survey.all.wait_ns : other_core);
}

}  // namespace

void advise_on_sharing(Inquiry& inquiry) {
  if (!may_contend(inquiry)) {
    return;
  }
  c2c::find_contention(
      inquiry.query, {.limits = {kMostLines}}, [&inquiry](const c2c::Contention& contention) {
        for (const MendedLines& mended : group_by_edit(contention)) {
          inquiry.findings.push_back(finding_for(mended, inquiry.survey, contention.line_size));
        }
        add_gaps(inquiry, contention);
      });
}

}  // namespace memprof::advice
