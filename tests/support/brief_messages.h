#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>

#include "memprof/base/text.h"

namespace memprof::test {

// What `record` may print when all is well. The path of `file` counts as a short name.
inline void expect_brief(std::string messages, const std::string& file = "") {
  for (std::size_t at = 0; !file.empty() && (at = messages.find(file)) != std::string::npos;) {
    messages.replace(at, file.size(), "a.data");
  }
  const std::vector<std::string_view> lines = split(messages, '\n');
  EXPECT_LE(lines.size(), 3) << messages;
  EXPECT_THAT(lines, testing::Each(testing::SizeIs(testing::Le(80)))) << messages;
  EXPECT_THAT(messages, testing::Not(testing::ContainsRegex("burst|tick|probe-|agent")));
  EXPECT_THAT(messages, testing::ContainsRegex("using the .* backend.*wrote "));
}

}  // namespace memprof::test
