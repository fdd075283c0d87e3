#include "annotate/folding.h"

#include <algorithm>
#include <map>
#include <utility>

#include "memprof/base/ratio.h"

namespace memprof::views {
namespace {

constexpr std::uint32_t kContextAround = 3;
// A longer stretch with no code of this function lies between it and something inlined into it.
constexpr std::uint32_t kLongestComment = 20;
// Generated code can have a whole table on one line.
constexpr std::size_t kLongestSourceLine = 1000;

// By their numbers, the lines to show, with no more than their text.
std::map<std::uint32_t, AnnotatedLine> shown_lines(std::span<const AnnotatedLine> lines,
                                                   std::size_t last_in_file, const HeatTest* heat) {
  std::map<std::uint32_t, AnnotatedLine> shown;
  const auto show = [&](std::uint64_t first, std::uint64_t last) {
    for (std::uint64_t number = first; number <= std::min(last, last_in_file); ++number) {
      shown[static_cast<std::uint32_t>(number)];
    }
  };
  for (const AnnotatedLine& line : lines) {
    if (heat != nullptr && !heat->is_hot(line.cost)) {
      continue;
    }
    // One line says more than the mark of its fold would.
    const std::uint32_t reach = heat != nullptr ? kContextAround + 2 : kLongestComment;
    if (!shown.empty() && shown.rbegin()->first + std::uint64_t{reach} >= line.number) {
      show(shown.rbegin()->first, line.number);
    }
    show(line.number - std::min(line.number - 1, kContextAround),
         std::uint64_t{line.number} + kContextAround);
    shown[line.number];
  }
  return shown;
}

}  // namespace

// Beside CPU time, a count of accesses says little of what a line costs.
HeatTest::HeatTest(const CodeCost& function, double least_percent,
                   std::span<const CodeCost* const> parts)
    : function_(function), counts_samples_(function.wait.cpu_ns == 0 || least_percent == 0) {
  double most = 0;
  for (const CodeCost* const part : parts) {
    most = std::max(most, share_of(*part));
  }
  least_share_ = std::min(least_percent / 100, most);
}

double HeatTest::share_of(const CodeCost& cost) const {
  return std::max({ratio_of(cost.amount, function_.amount),
                   ratio_of(cost.wait.cpu_ns, function_.wait.cpu_ns),
                   counts_samples_ ? ratio_of(cost.samples, function_.samples) : 0});
}

bool HeatTest::is_hot(const CodeCost& cost) const {
  const double share = share_of(cost);
  return share != 0 && share >= least_share_;
}

void fold_instructions(std::vector<AnnotatedInstruction>& instructions, const HeatTest& heat) {
  std::vector<bool> is_shown(instructions.size());
  for (std::size_t index = 0; index < instructions.size(); ++index) {
    const std::size_t end = std::min(index + kContextAround + 1, instructions.size());
    for (std::size_t near = index - std::min<std::size_t>(index, kContextAround);
         near < end && heat.is_hot(instructions[index].cost); ++near) {
      is_shown[near] = true;
    }
  }
  std::vector<AnnotatedInstruction> kept;
  for (std::size_t index = 0; index < instructions.size(); ++index) {
    const bool follows_fold = !kept.empty() && kept.back().folded != 0;
    const bool is_alone = !follows_fold && (index + 1 == is_shown.size() || is_shown[index + 1]);
    if (is_shown[index] || is_alone) {
      kept.push_back(std::move(instructions[index]));
      continue;
    }
    if (!follows_fold) {
      kept.push_back({.address = instructions[index].address});
    }
    kept.back().cost.add(instructions[index].cost);
    ++kept.back().folded;
  }
  instructions = std::move(kept);
}

std::vector<AnnotatedLine> fold_lines(std::vector<AnnotatedLine> lines,
                                      std::span<const std::string> source, const HeatTest* heat) {
  const std::string file = lines.front().file;
  std::map<std::uint32_t, AnnotatedLine> shown = shown_lines(lines, source.size(), heat);
  std::vector<AnnotatedLine> cold;
  for (AnnotatedLine& line : lines) {
    if (const auto found = shown.find(line.number); found != shown.end()) {
      found->second = std::move(line);
    } else if (line.cost.is_sampled()) {
      cold.push_back(std::move(line));
    }
  }

  std::vector<AnnotatedLine> folded;
  auto next_cold = cold.begin();
  const auto fold = [&](std::uint32_t first, std::uint32_t last) {
    AnnotatedLine& sum = folded.emplace_back(
        AnnotatedLine{.file = file, .number = first, .folded = std::uint64_t{last} - first + 1});
    for (; next_cold != cold.end() && next_cold->number <= last; ++next_cold) {
      sum.cost.add(next_cold->cost);
    }
  };
  for (auto& [number, line] : shown) {
    const std::uint32_t first = !folded.empty() ? folded.back().number + 1
                                : cold.empty()  ? number
                                                : cold.front().number;
    if (first < number) {
      fold(first, number - 1);
    }
    line.file = file;
    line.number = number;
    if (number <= source.size()) {
      line.text = source[number - 1].substr(0, kLongestSourceLine);
    }
    folded.push_back(std::move(line));
  }
  if (next_cold != cold.end()) {
    fold(folded.empty() ? cold.front().number : folded.back().number + 1, cold.back().number);
  }
  return folded;
}

}  // namespace memprof::views
