#include <algorithm>
#include <cctype>
#include <filesystem>
#include <iterator>
#include <set>
#include <sstream>

#include <gmock/gmock.h>

#include "memprof/base/text.h"
#include "support/memprof.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;

std::string manual_file(const std::string& name) { return binary_dir() / "manual" / name; }

// What bash offers for the last of `words`, which are split as bash splits them.
std::vector<std::string> completions(std::vector<std::string> words,
                                     const std::string& folder = ".") {
  words.insert(words.begin(),
               {"bash", "-c", R"(source "$0"; COMP_WORDS=(memprof "$@"); COMP_CWORD=$#
                                               _memprof; printf '%s\n' "${COMPREPLY[@]}")",
                manual_file("memprof.bash")});
  const Outcome outcome = run_program(words, folder);
  EXPECT_EQ(outcome.err, "");
  const auto lines = split(outcome.out, '\n');
  return {lines.begin(), lines.end()};
}

std::vector<std::filesystem::path> manual_pages() {
  std::vector<std::filesystem::path> pages{source_dir() / "README.md"};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(source_dir() / "docs")) {
    if (entry.path().extension() == ".md") {
      pages.push_back(entry.path());
    }
  }
  return pages;
}

// The lines of a page that are outside its blocks of code.
std::vector<std::string> prose_lines(const std::filesystem::path& page) {
  const std::string text = read_file(page);
  std::vector<std::string> lines;
  bool in_code = false;
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with("```")) {
      in_code = !in_code;
    } else if (!in_code) {
      lines.emplace_back(line);
    }
  }
  return lines;
}

// As GitHub makes them: a heading in lower case, with hyphens for spaces and no other punctuation.
std::set<std::string> anchors(const std::filesystem::path& page) {
  std::set<std::string> found;
  for (const std::string& line : prose_lines(page)) {
    if (line.starts_with('#')) {
      std::string anchor = to_lower(line.substr(line.find(' ') + 1));
      std::ranges::replace(anchor, ' ', '-');
      std::erase_if(anchor, [](unsigned char letter) {
        return std::isalnum(letter) == 0 && letter != '-' && letter != '_';
      });
      found.insert(anchor);
    }
  }
  return found;
}

std::vector<std::string> relative_links(const std::filesystem::path& page) {
  std::vector<std::string> links;
  for (const std::string& line : prose_lines(page)) {
    for (auto at = line.find("]("); at != std::string::npos; at = line.find("](", at + 2)) {
      links.push_back(line.substr(at + 2, line.find(')', at) - at - 2));
    }
  }
  std::erase_if(links, [](const std::string& link) { return link.starts_with("https://"); });
  return links;
}

TEST(Manual, EveryLinkResolves) {
  ASSERT_THAT(relative_links(source_dir() / "README.md"), Contains("docs/commands.md"));
  for (const auto& page : manual_pages()) {
    for (const std::string& link : relative_links(page)) {
      const std::size_t hash = link.find('#');
      const auto target = hash == 0 ? page : page.parent_path() / link.substr(0, hash);
      if (!std::filesystem::exists(target)) {
        ADD_FAILURE() << page << " links to " << link << ", which is missing";
      } else if (hash != std::string::npos) {
        EXPECT_THAT(anchors(target), Contains(link.substr(hash + 1))) << page << ": " << link;
      }
    }
  }
}

TEST(Manual, TheUsersPartIsShort) {
  std::ptrdiff_t words = 0;
  for (const auto& page : manual_pages()) {
    if (page.parent_path().filename() != "internals") {
      std::istringstream text(read_file(page));
      words += std::distance(std::istream_iterator<std::string>(text), {});
    }
  }
  EXPECT_LT(words, 12'000) << "what only a contributor needs belongs in docs/internals";
}

TEST(Manual, DescribesEverySortKey) {
  const std::string page = read_file(source_dir() / "docs/keys.md");
  const std::vector<std::string> keys = completions({"report", "--sort", ""});
  ASSERT_THAT(keys, Contains("dcacheline"));
  for (const std::string& key : keys) {
    EXPECT_NE(page.find('`' + key + '`'), std::string::npos) << "docs/keys.md lacks " << key;
  }
}

TEST(Manual, TheCommandReferenceIsCurrent) {
  EXPECT_EQ(read_file(source_dir() / "docs/commands.md"), read_file(manual_file("commands.md")))
      << "copy " << manual_file("commands.md") << " to docs";
}

TEST(Manual, HasEveryFlagThatHelpLists) {
  std::string page = read_file(manual_file("memprof.1"));
  std::erase(page, '\\');
  std::vector<std::string> commands = completions({""});
  std::erase_if(commands, [](const std::string& word) { return word.starts_with('-'); });
  ASSERT_THAT(commands, IsSupersetOf({"record", "report", "c2c", "diff"}));
  for (const std::string& command : commands) {
    const std::string help = memprof({command, "--help"}).out;
    EXPECT_THAT(help, HasSubstr("Examples:")) << command;
    const std::size_t start = page.find(".SS memprof " + command);
    const std::string section = page.substr(start, page.find("\n.S", start) - start) + "--help";
    const std::vector<std::string> offered = completions({command, "-"});
    const std::string options = help.substr(0, help.find("Examples:"));
    for (const std::string_view line : split(options, '\n')) {
      if (const auto words = split(line, ' ');
          line.starts_with('-') && help.find("\n  " + std::string(line)) != std::string::npos) {
        const std::string flag(split(words.front(), ',').back());
        EXPECT_THAT(section, HasSubstr(flag)) << command;
        EXPECT_THAT(offered, Contains(flag)) << command;
      }
    }
  }
}

TEST(Manual, TheManPageIsWellFormed) {
  SKIP_WITHOUT_TOOL("groff");
  const Outcome outcome =
      run_program({"groff", "-man", "-ww", "-Tutf8", "-P-cbou", manual_file("memprof.1")});
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(outcome.out, HasSubstr("--fail-above PERCENT"));
}

TEST(Completion, OffersCommandsFlagsAndValues) {
  EXPECT_THAT(completions({"re"}), ElementsAre("record", "report"));
  EXPECT_THAT(completions({"report", "--sor"}), ElementsAre("--sort"));
  EXPECT_THAT(completions({"report", "-s", "mem,obj"}), ElementsAre("mem,object"));
  EXPECT_THAT(completions({"report", "--sort", "=", "obj"}), ElementsAre("object"));
  EXPECT_THAT(completions({"report", "--format", "="}), Contains("html"));
  EXPECT_THAT(completions({"diff", "--format", ""}), ElementsAre("text", "json", "csv"));
  EXPECT_THAT(completions({"record", "-e", "cycles", ":", "u", "--backend", "pr"}),
              ElementsAre("probe"));
  EXPECT_THAT(completions({"c2c", "record", "--no-he"}), ElementsAre("--no-heap"));
  EXPECT_THAT(completions({"report", "--limit", ""}), IsEmpty());
}

TEST(Completion, OffersPathsAndLeavesAProgramsFlagsAlone) {
  const TempDir folder;
  folder.write("my run.data", "");
  EXPECT_THAT(completions({"report", "-i", "my"}, folder.path()), ElementsAre("my run.data"));
  EXPECT_THAT(completions({"diff", "a.data", "my"}, folder.path()), ElementsAre("my run.data"));
  EXPECT_THAT(completions({"record", "-g", "--", "printen"}), Contains("printenv"));
  EXPECT_THAT(completions({"record", "ls", "--all"}, folder.path()), IsEmpty());
}

}  // namespace
}  // namespace memprof::test
