#pragma once

#include <string>
#include <vector>

#include "advice/finding.h"
#include "memprof/types/layout_parts.h"

namespace memprof::views {

// What a type's layout says of the fields that are used together, and of the advice for it. It
// refers to the advice.
class LayoutAdvice {
 public:
  LayoutAdvice(const types::Type& type, const advice::Advice& advice);

  bool has_groups() const { return !groups_.empty(); }
  // A letter for each group of fields that the part is in.
  std::string groups_of(const types::LayoutPart& part) const;
  // What the letters stand for, and the top finding. Each starts with a space.
  const std::string& sentences() const { return sentences_; }

 private:
  std::vector<const advice::UsedTogether*> groups_;
  std::string sentences_;
};

}  // namespace memprof::views
