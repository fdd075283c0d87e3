#include "memprof/access/module.h"

#include <set>

#include <gmock/gmock.h>

#include "memprof/symbols/system_source.h"
#include "support/run_program.h"
#include "support/skip.h"

namespace memprof::access {
namespace {

using symbols::Language;

class CompiledModule : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_TOOL("c++"); }

  void compile(const std::string& command, const std::string& name = "program") {
    const auto outcome = test::run_program({"sh", "-c", command + " -o program"}, folder.path());
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const auto locate = [path = folder / "program"] {
      return symbols::Located{.binary = std::make_shared<symbols::Binary>(symbols::BinaryFiles{
                                  .image = symbols::ElfFile::open(path).value()})};
    };
    module.emplace(Module::Source{.name = name, .is_file = true, .locate = locate}, 0, names);
  }

  symbols::Symbol function(std::string_view name) {
    const symbols::SymbolTable& functions = module->binary()->functions();
    for (std::uint32_t index = 0; index < functions.size(); ++index) {
      if (functions[index].name == name) {
        return functions[index];
      }
    }
    throw std::runtime_error("no such function");
  }

  test::TempDir folder;
  NamePool names;
  std::optional<Module> module;
};

TEST_F(CompiledModule, GivesTheInnermostFrameOfTheUsersOwn) {
  folder.write("count.cpp", R"(#include <atomic>
inline void bump(std::atomic<int>& count) { count.store(1); }
extern "C" void visit(std::atomic<int>& count) { bump(count); }
)");
  compile("c++ -O2 -g -shared -fPIC count.cpp");
  const symbols::Symbol visit = function("visit");
  std::set<std::string> around_library_code;
  std::uint64_t inlined = 0;
  for (std::uint64_t address = visit.start; address < visit.start + visit.size; ++address) {
    if (symbols::is_system_source(module->binary()->source_frames(address).at(0).file)) {
      const Module::OwnFrame own = module->own_frame_at(address).value();
      around_library_code.insert(own.function.substr(0, 4) + " " + own.srcline);
      EXPECT_THAT(own.file, testing::EndsWith("/count.cpp"));
      inlined = address;
    }
  }
  EXPECT_THAT(around_library_code, testing::ElementsAre("bump count.cpp:2"));
  compile("c++ -O2 -g -shared -fPIC count.cpp", "libstdc++.so.6");
  EXPECT_FALSE(module->own_frame_at(inlined));
  compile("c++ -O2 -shared -fPIC count.cpp");
  EXPECT_FALSE(module->own_frame_at(inlined));
}

TEST_F(CompiledModule, TellsTheLanguageByTheUnitOrElseTheSymbol) {
  folder.write("plain.c", "int plain(int value) { return value + 1; }");
  folder.write("mixed.cpp",
               R"(extern "C" int exported() { return 2; } int mangled() { return 3; })");
  compile("c++ -g -shared -fPIC mixed.cpp -x c plain.c");
  EXPECT_EQ(module->language_at(function("plain").start), Language::kC);
  EXPECT_EQ(module->language_at(function("exported").start), Language::kCxx);
  compile("c++ -shared -fPIC mixed.cpp -x c plain.c");
  EXPECT_EQ(module->language_at(function("exported").start), Language::kOther);
  EXPECT_EQ(module->language_at(function("_Z7mangledv").start), Language::kCxx);
}

TEST(LanguageOfSymbol, GoesByTheMangling) {
  using symbols::language_of_symbol;
  EXPECT_EQ(language_of_symbol("_ZN4shop4main17h0123456789abcdefE.llvm.1"), Language::kRust);
  EXPECT_EQ(language_of_symbol("_RNvCs1234_4shop4main"), Language::kRust);
  EXPECT_EQ(language_of_symbol("_ZN4shop17handle_all_ordersEv"), Language::kCxx);
  EXPECT_EQ(language_of_symbol("__cells_MOD_step"), Language::kFortran);
  EXPECT_EQ(language_of_symbol("_Reset"), Language::kOther);
}

}  // namespace
}  // namespace memprof::access
