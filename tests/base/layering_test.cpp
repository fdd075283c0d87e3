#include <filesystem>
#include <map>
#include <set>

#include <gmock/gmock.h>

#include "memprof/base/text.h"
#include "support/memprof.h"

namespace memprof::test {
namespace {

using Names = std::set<std::string>;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSubsetOf;

struct SourceFile {
  std::filesystem::path path;  // from the top of the tree
  std::string module;
  std::string text;
  Names headers;  // those of include/memprof that it includes, as "base/text.h"

  bool is_public() const { return *path.begin() == "include"; }
};

std::string module_of(std::string_view header) { return std::string(split(header, '/').front()); }

std::vector<SourceFile> source_files() {
  constexpr std::string_view kInclude = "#include \"memprof/";
  std::vector<SourceFile> files;
  for (const std::filesystem::path folder : {"include/memprof", "src"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(source_dir() / folder)) {
      if (!entry.is_regular_file()) {
        continue;
      }
      const std::filesystem::path path = entry.path().lexically_relative(source_dir());
      SourceFile& file = files.emplace_back(
          SourceFile{path, *path.lexically_relative(folder).begin(), read_file(entry.path())});
      for (const std::string_view line : split(file.text, '\n')) {
        if (line.starts_with(kInclude)) {
          file.headers.emplace(split(line.substr(kInclude.size()), '"').front());
        }
      }
    }
  }
  return files;
}

class Layering : public testing::Test {
 protected:
  Names headers_used_by(std::string_view module) const {
    Names headers;
    for (const SourceFile& file : files) {
      if (file.module == module) {
        headers.insert(file.headers.begin(), file.headers.end());
      }
    }
    return headers;
  }

  Names modules_used_by(std::string_view module) const {
    Names modules;
    std::ranges::transform(headers_used_by(module), std::inserter(modules, modules.end()),
                           module_of);
    return modules;
  }

  Names files_with(const Names& modules, const std::vector<std::string>& words) const {
    Names paths;
    for (const SourceFile& file : files) {
      const auto has = [&](const std::string& word) {
        return file.text.find(word) != std::string::npos;
      };
      if (modules.contains(file.module) && std::ranges::any_of(words, has)) {
        paths.insert(file.path);
      }
    }
    return paths;
  }

  const std::vector<SourceFile> files = source_files();
};

TEST_F(Layering, AModuleIncludesOnlyThoseBeforeIt) {
  Names allowed;
  for (const std::string_view module : split(MEMPROF_MODULES, ',')) {
    allowed.emplace(module);
    EXPECT_THAT(modules_used_by(module),
                testing::AllOf(testing::Not(IsEmpty()), IsSubsetOf(allowed)))
        << module;
  }
}

// This is why any recording opens on any machine.
TEST_F(Layering, AnalysisKnowsNothingOfTheHost) {
  for (const char* module : {"perfdata", "symbols", "decode", "types", "timeline", "heap", "access",
                             "query", "caveats", "views", "render"}) {
    EXPECT_THAT(modules_used_by(module), testing::Each(testing::Not(testing::AnyOf(
                                             "host", "pmu", "backend", "counting", "capture"))))
        << module;
  }
}

TEST_F(Layering, ARendererSeesOnlyTables) {
  EXPECT_THAT(modules_used_by("render"), ElementsAre("base", "render", "table"));
}

// They run inside other programs, with no C++ runtime.
TEST_F(Layering, TheAgentAndWhatItLinksAreFreestanding) {
  EXPECT_THAT(modules_used_by("freestanding"), ElementsAre("freestanding"));
  EXPECT_THAT(modules_used_by("runahead"), IsSubsetOf({"abi", "freestanding", "runahead"}));
  for (const std::string& header : headers_used_by("agent")) {
    EXPECT_TRUE(header == "base/id.h" ||
                (module_of(header) == "unwind" && header != "unwind/sampled_stack.h") ||
                Names({"abi", "freestanding", "runahead", "channel"}).contains(module_of(header)))
        << header;
    EXPECT_NE(header, "channel/shared_segment.h");
  }
}

// A listing needs the samples in order. Every other view gives the query a collector.
TEST_F(Layering, OnlyTheEngineReadsTheSamples) {
  EXPECT_THAT(files_with({"caveats", "views", "cli"}, {"for_each_batch("}),
              ElementsAre("src/views/script/script.cpp"));
}

// What a backend's samples mean is decided in one file, and the rest asks for those traits.
TEST_F(Layering, OnlyTheEventTraitsKnowBackendsByName) {
  EXPECT_THAT(files_with({"access", "query", "caveats", "views", "render"},
                         {R"("probe")", R"("timer")", R"("intel")", R"("amd-ibs")", R"("arm-spe")",
                          R"("power")"}),
              ElementsAre("src/access/event_traits.cpp"));
}

TEST_F(Layering, APublicHeaderIsOneThatAnotherModuleNeeds) {
  std::map<std::string, Names> unneeded;             // with what each includes
  std::vector<std::string> needed{"cli/command.h"};  // by the tests, which run commands in process
  for (const SourceFile& file : files) {
    if (file.is_public()) {
      unneeded[file.path.lexically_relative("include/memprof")] = file.headers;
    }
    std::ranges::copy_if(file.headers, std::back_inserter(needed), [&](const std::string& header) {
      return module_of(header) != file.module;
    });
  }
  for (std::size_t next = 0; next < needed.size(); ++next) {
    if (const auto header = unneeded.extract(needed[next])) {
      needed.insert(needed.end(), header.mapped().begin(), header.mapped().end());
    }
  }
  EXPECT_THAT(unneeded, IsEmpty());
}

// With fmt 9, core.h has format() and format.h has join(). Later versions have moved both.
TEST_F(Layering, FmtIsIncludedAsEveryVersionNeeds) {
  for (const SourceFile& file : files) {
    const auto has = [&](const char* word) { return file.text.find(word) != std::string::npos; };
    EXPECT_FALSE(has("<fmt/core.h>")) << file.path << " must include <fmt/format.h> instead";
    EXPECT_TRUE(!has("fmt::join") || has("<fmt/ranges.h>"))
        << file.path << " must include <fmt/ranges.h>";
  }
}

TEST_F(Layering, NoFolderHasMoreThan25Files) {
  std::map<std::string, int> counts;
  for (const SourceFile& file : files) {
    ++counts[file.path.parent_path()];
  }
  EXPECT_THAT(counts, testing::Each(testing::Pair(testing::_, testing::Le(25))));
}

}  // namespace
}  // namespace memprof::test
