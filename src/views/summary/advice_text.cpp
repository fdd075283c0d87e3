#include "summary/advice_text.h"

#include <algorithm>
#include <set>
#include <span>
#include <sstream>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"

namespace memprof::views {
namespace {

std::string saving(const advice::Gain& gain, std::uint64_t cpu_ns) {
  return fmt::format("should save {:.0f}% to {:.0f}% of the CPU time",
                     100 * ratio_of(gain.low_ns, cpu_ns), 100 * ratio_of(gain.high_ns, cpu_ns));
}

table::Table block_of(const advice::Finding& finding, std::size_t rank, std::uint64_t cpu_ns) {
  table::Table block{.section = fmt::format("#{} {}: the edit {}", rank,
                                            advice::name_of(finding.kind).title,
                                            saving(finding.gain, cpu_ns))};
  std::istringstream code(finding.code);
  for (std::string line; std::getline(code, line);) {
    block.listing.push_back(line);
  }
  const auto add = [&](std::string label, std::string text, table::Fit fit = table::Fit::kProse) {
    if (!text.empty()) {
      block.remarks.push_back({std::move(label), std::move(text), fit});
    }
  };
  add("Line", finding.srcline, table::Fit::kName);
  add("In", finding.function, table::Fit::kSymbol);
  add("Data", finding.object, table::Fit::kSymbol);
  add("Wait",
      fmt::format("{} as sampled: {:.0f}% of the CPU time, and at most {:.0f}%",
                  table::duration_text(finding.wait_ns), 100 * ratio_of(finding.wait_ns, cpu_ns),
                  100 * ratio_of(finding.most_wait_ns, cpu_ns)));
  add("Why", finding.evidence);
  add("Edit", finding.edit);
  return block;
}

}  // namespace

std::string advice_sentence(const advice::Finding& finding, const advice::Advice& advice) {
  return fmt::format("{} {}.", finding.summary, saving(finding.gain, advice.whole_cpu_ns));
}

std::vector<std::string> top_advice(const advice::Advice& advice, std::size_t width) {
  constexpr std::size_t kMostLines = 4;
  constexpr std::size_t kMostFindings = 2;
  std::vector<std::string> sentences;
  std::size_t lines = 0;
  for (const advice::Finding& finding : advice.findings) {
    std::string sentence = advice_sentence(finding, advice);
    lines += wrap_words(printable(sentence).append(kPointerToAdvise), width).size();
    if (!sentences.empty() && (lines > kMostLines || sentences.size() == kMostFindings)) {
      break;
    }
    sentences.push_back(
        lines <= kMostLines
            ? std::move(sentence)
            : fmt::format("An edit {}.", saving(finding.gain, advice.whole_cpu_ns)));
  }
  return sentences;
}

table::Document advice_blocks(const advice::Advice& advice, std::size_t most) {
  table::Document document;
  const std::size_t shown = std::min(most, advice.findings.size());
  for (std::size_t index = 0; index < shown; ++index) {
    document.tables.push_back(block_of(advice.findings[index], index + 1, advice.whole_cpu_ns));
  }
  if (shown < advice.findings.size()) {
    document.notes.push_back(fmt::format("'memprof advise --limit 0' shows {}.",
                                         counted(advice.findings.size() - shown, "more finding")));
  }
  std::set<std::string_view> objects;
  if (std::ranges::any_of(std::span(advice.findings).first(shown), [&](const auto& finding) {
        return !objects.insert(finding.object).second;
      })) {
    document.notes.emplace_back("Gains on the same data overlap, so they do not add up.");
  }
  if (shown != 0) {
    document.notes.emplace_back("A gain is a forecast. Prove it: memprof compare 'OLD' 'NEW'");
  }
  return document;
}

}  // namespace memprof::views
