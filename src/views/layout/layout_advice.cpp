#include "layout/layout_advice.h"

#include <algorithm>

#include <fmt/format.h>

#include "memprof/base/ratio.h"
#include "memprof/base/text.h"
#include "summary/advice_text.h"

namespace memprof::views {
namespace {

constexpr std::string_view kLetters = "ABC";
// Of the first group's wait.
constexpr double kLeastWaitOfGroup = 0.1;

}  // namespace

LayoutAdvice::LayoutAdvice(const types::Type& type, const advice::Advice& advice) {
  for (const advice::UsedTogether& used : advice.used_together) {
    if (used.shape == type.shape && groups_.size() < kLetters.size() &&
        (groups_.empty() ||
         ratio_of(used.wait_ns, groups_.front()->wait_ns) >= kLeastWaitOfGroup)) {
      sentences_ += fmt::format(
          " {}: the code {} uses {} at a time.", kLetters[groups_.size()], used.place,
          counted(static_cast<std::uint64_t>(std::ranges::count(used.bytes, true)), "byte"));
      groups_.push_back(&used);
    }
  }
  const auto finding = std::ranges::find(advice.findings, type.name, &advice::Finding::type);
  if (finding != advice.findings.end()) {
    sentences_ += fmt::format(" {}{}", advice_sentence(*finding, advice), kPointerToAdvise);
  }
}

std::string LayoutAdvice::groups_of(const types::LayoutPart& part) const {
  std::string letters;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    const std::vector<bool>& bytes = groups_[group]->bytes;
    const auto at = [&](std::uint64_t offset) {
      return bytes.begin() + static_cast<std::ptrdiff_t>(std::min(offset, bytes.size()));
    };
    const auto end = at(part.offset + part.size);
    if (part.kind != types::LayoutPart::Kind::kHole &&
        std::find(at(part.offset), end, true) != end) {
      letters += kLetters[group];
    }
  }
  return letters;
}

}  // namespace memprof::views
