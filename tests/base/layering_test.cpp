#include <filesystem>
#include <set>

#include <gmock/gmock.h>

#include "memprof/base/text.h"
#include "support/memprof.h"

namespace memprof::test {
namespace {

std::set<std::string> modules_included_by(std::string_view module) {
  constexpr std::string_view kInclude = "#include \"memprof/";
  std::set<std::string> included;
  for (const char* folder : {"include/memprof", "src"}) {
    for (const auto& file :
         std::filesystem::recursive_directory_iterator(source_dir() / folder / module)) {
      const std::string text = file.is_regular_file() ? read_file(file.path()) : "";
      for (const std::string_view line : split(text, '\n')) {
        if (line.starts_with(kInclude)) {
          included.emplace(split(line.substr(kInclude.size()), '/').front());
        }
      }
    }
  }
  return included;
}

TEST(Layering, AModuleIncludesOnlyThoseBeforeIt) {
  std::vector<std::string> allowed;
  for (const std::string_view module : split(MEMPROF_MODULES, ',')) {
    allowed.emplace_back(module);
    EXPECT_THAT(modules_included_by(module), testing::AllOf(testing::Contains(std::string(module)),
                                                            testing::IsSubsetOf(allowed)));
  }
}

// This is why any recording opens on any machine.
TEST(Layering, AnalysisKnowsNothingOfTheHost) {
  for (const char* module : {"perfdata", "symbols", "decode", "types", "timeline", "heap", "access",
                             "report", "c2c", "diff", "render"}) {
    EXPECT_THAT(modules_included_by(module), testing::Each(testing::Not(testing::AnyOf(
                                                 "host", "pmu", "backend", "counting", "capture"))))
        << module;
  }
}

}  // namespace
}  // namespace memprof::test
