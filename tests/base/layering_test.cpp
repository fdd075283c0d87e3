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
                             "query", "caveats", "views", "render"}) {
    EXPECT_THAT(modules_included_by(module), testing::Each(testing::Not(testing::AnyOf(
                                                 "host", "pmu", "backend", "counting", "capture"))))
        << module;
  }
}

// What a backend's samples mean is decided in one file, and the rest asks for those traits.
TEST(Layering, OnlyTheEventTraitsKnowBackendsByName) {
  std::set<std::string> naming;
  for (const char* folder : {"include/memprof", "src"}) {
    for (const char* module : {"access", "query", "caveats", "views", "render"}) {
      for (const auto& file :
           std::filesystem::recursive_directory_iterator(source_dir() / folder / module)) {
        const std::string text = file.is_regular_file() ? read_file(file.path()) : "";
        for (const std::string name : {"probe", "timer", "intel", "amd-ibs", "arm-spe", "power"}) {
          if (text.find('"' + name + '"') != std::string::npos) {
            naming.insert(file.path().lexically_relative(source_dir()));
          }
        }
      }
    }
  }
  EXPECT_THAT(naming, testing::ElementsAre("src/access/event_traits.cpp"));
}

}  // namespace
}  // namespace memprof::test
