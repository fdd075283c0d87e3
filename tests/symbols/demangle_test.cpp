#include "memprof/symbols/demangle.h"

#include <gtest/gtest.h>

namespace memprof::symbols {
namespace {

TEST(Demangle, ExpandsCxxNames) {
  EXPECT_EQ(demangle("_ZN5world4stepERKSt6vectorIiSaIiEE"),
            "world::step(std::vector<int, std::allocator<int> > const&)");
  EXPECT_EQ(demangle("_ZZ4mainENKUliE_clEi"), "main::{lambda(int)#1}::operator()(int) const");
  EXPECT_EQ(demangle("_Z4walki.cold"), "walk(int) [clone .cold]");
  EXPECT_EQ(demangle("_ZL4walki.llvm.123"), "walk(int)");
  EXPECT_EQ(demangle("_Znwm@plt"), "operator new(unsigned long)@plt");
  EXPECT_EQ(demangle("_ZN5world8countersE"), "world::counters");
  EXPECT_EQ(demangle("_Z1fIiEDTsr1A1xET_"), "decltype (A::x) f<int>(int)");
  EXPECT_EQ(demangle("_Z1fIJicEEvDpT_P1AS3_S3_S3_S3_S3_S3_S3_S3_S3_S3_S3_S3_"),
            "void f<int, char>(int, char, A*, A*, A*, A*, A*, A*, A*, A*, A*, A*, A*, A*, A*)");
}

TEST(Demangle, TidiesLegacyRustNames) {
  EXPECT_EQ(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
  EXPECT_EQ(demangle("_ZN4core3ptr22drop_$LT$std..File$GT$17h0123456789abcdefE.llvm.9"),
            "core::ptr::drop_<std::File>");
  EXPECT_EQ(demangle("_ZN3app28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE"),
            "app::{{closure}}");
}

TEST(Demangle, ExpandsRustV0Names) {
  EXPECT_EQ(demangle("_RINvCs1a2b3c_3app3addhEB2_"), "app::add::<u8>");
  EXPECT_EQ(demangle("_RNCNvCs1a2b3c_3app4main0B3_.llvm.7"), "app::main::{closure#0}");
  EXPECT_EQ(demangle("_RINvC3app4callFG_RL0_hEuE"), "app::call::<for<'a> fn(&'a u8)>");
  // These have the letters of a list of lifetimes.
  EXPECT_EQ(demangle("_RNvCsFGabcdefgh_3app12CFGBuilder_x"), "app::CFGBuilder_x");
}

TEST(Demangle, GivesAFortranNameItsModule) {
  EXPECT_EQ(demangle("__m_MOD_part"), "m::part");
  EXPECT_EQ(demangle("__heat_flow_MOD_step._omp_fn.0"), "heat_flow::step._omp_fn.0");
  EXPECT_EQ(demangle("__mesh_MOD___copy_mesh_Cell@plt"), "mesh::__copy_mesh_Cell@plt");
}

TEST(Demangle, ExpandsVeryLongNames) {
  std::string mangled = "_Z5applyIJ";
  std::string arguments;
  std::string parameters;
  for (int number = 1000; number < 1400; ++number) {
    mangled += "Li" + std::to_string(number) + 'E';
    arguments += (arguments.empty() ? "" : ", ") + std::to_string(number);
    parameters += (parameters.empty() ? "Tag<" : ", Tag<") + std::to_string(number) + '>';
  }
  EXPECT_EQ(demangle(mangled + "EEvDp3TagIXT_EE"),
            "void apply<" + arguments + ">(" + parameters + ')');
}

TEST(Demangle, LeavesOtherNamesAlone) {
  // A demangler would read "i" as the type int.
  for (const char* name : {"", "i", "main", "_Z", "_ZN3cut", "memcpy@plt", "_R", "_RNv", "__m_MOD_",
                           "___MOD_x", "__HAL_MOD_x", "__libc_start_main"}) {
    EXPECT_EQ(demangle(name), name);
  }
}

// The mangled type A<T, T>, where T is the same type one level down.
std::string doubling_type(int levels) {
  constexpr std::string_view kBase36 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string type = "1AI";
  for (int level = 0; level < levels; ++level) {
    type += "S_I";
  }
  type += "iiE";
  for (std::size_t level = 0; level < static_cast<std::size_t>(levels); ++level) {
    type += {'S', kBase36[level / 36], kBase36[level % 36], '_', 'E'};
  }
  return type;
}

TEST(Demangle, LeavesRunawayNamesMangled) {
  ASSERT_EQ(demangle("_Z1f" + doubling_type(1)), "f(A<A<int, int>, A<int, int> >)");
  std::string long_text = "_Z1f500" + std::string(500, 'x');
  for (int i = 0; i < 200; ++i) {
    long_text += "S_";
  }
  for (const std::string& name :
       {"_Z1f" + doubling_type(60), "_Z1fDp" + doubling_type(60), long_text,
        "_Z1fDTsr1B1xEDp" + doubling_type(60), "_Z1f" + std::string(1'000'000, 'P') + "i",
        "_Z1f" + std::string(30'000, 'P') + "i", "_RINvC1a1f" + std::string(30'000, 'R') + "hE",
        std::string("_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f"), std::string("_RNvB_1a")}) {
    EXPECT_TRUE(demangle(name) == name) << name.substr(0, 40);
  }
}

}  // namespace
}  // namespace memprof::symbols
