// The compilers judge what is printed for random structs: it must compile, with the stated size and
// offsets, and with each member's type as it was.

#include <algorithm>
#include <array>
#include <random>
#include <string_view>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "compiled_types.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

using types::Declaration;
using types::Type;

constexpr int kStructs = 150;
constexpr std::uint64_t kLine = 64;

constexpr std::string_view kCommonTypes = R"(
struct vec { float x, y, z; };
typedef struct { char tag; short id; } pair_t;
enum color { kRed, kGreen };
typedef int wide_int __attribute__((aligned(16)));
typedef float lanes __attribute__((vector_size(16)));
struct __attribute__((packed)) tight { char a; int b; };
struct __attribute__((aligned(32))) lofty { int a; };
)";

constexpr std::string_view kCxxTypes = R"(
struct Empty {};
struct OnEmpty : Empty { int held; };
struct Pod { long a; char b; };
struct Initialized { long c = 1; char d; };
class Hidden { long e; short f; };
struct Shape { virtual void draw() {} int g; };
struct OnPod : Pod {};
namespace geo { template <class T, int N> struct Row { T cells[N]; }; }
)";

// @ stands for the member's name.
constexpr auto kCommonMembers =
    std::to_array<std::string_view>({"char @",
                                     "char @",
                                     "short @",
                                     "int @",
                                     "unsigned long @",
                                     "double @",
                                     "long double @",
                                     "char @[3]",
                                     "short @[2][5]",
                                     "char @[70]",
                                     "const char *@",
                                     "volatile int @",
                                     "int (*@)[4]",
                                     "char *volatile *@[2]",
                                     "void (*@)(int, const char *, ...)",
                                     "long (*(*@[2])(void))[3]",
                                     "struct vec @",
                                     "pair_t @[3]",
                                     "enum color @",
                                     "wide_int @",
                                     "lanes @",
                                     "struct tight @",
                                     "struct lofty @",
                                     "_Complex double @",
                                     "unsigned __int128 @",
                                     "float *__restrict @",
                                     "int @ __attribute__((aligned(16)))",
                                     "unsigned @ : 3",
                                     "unsigned @ : 30",
                                     "char @ : 5",
                                     "unsigned long @ : 41",
                                     "short @ : 9",
                                     "union { int @_a; char @_b[5]; }",
                                     "union { double a; struct { char b; int c : 4; } d; } @"});
constexpr auto kCMembers =
    std::to_array<std::string_view>({"_Bool @", "_Atomic int @", "int *_Atomic @", "void (*@)()",
                                     "struct { char @_a; long @_b; }"});
constexpr auto kCxxMembers = std::to_array<std::string_view>(
    {"bool @", "Empty @", "OnEmpty @", "geo::Row<unsigned long, 3> @", "int vec::*@",
     "int (vec::*@)(char) const", "private: int @", "protected: char @", "public: long @",
     "decltype(nullptr) @", "virtual void @() {} char @_a"});
constexpr auto kBases = std::to_array<std::string_view>(
    {"", "", "", ": Empty", ": Pod", ": Initialized", ": Hidden", ": Shape", ": OnPod",
     ": Pod, Shape", ": Empty, private Initialized"});

struct Compiler {
  std::string program;
  bool is_cxx;
  std::string flags;
};

void PrintTo(const Compiler& compiler, std::ostream* out) { *out << compiler.program; }

class RandomDeclarations : public testing::TestWithParam<Compiler> {
 protected:
  template <typename List>
  std::string any_of(const List& list) {
    return std::string(list[random_() % list.size()]);
  }

  std::string random_struct(int number) {
    const bool is_cxx = GetParam().is_cxx;
    std::string text = fmt::format("struct S{} {} {{\n", number, is_cxx ? any_of(kBases) : "");
    // Half of them have few kinds of member, so that bit-fields and small holes are common.
    for (std::uint64_t left = 2 + random_() % 10; left > 0; --left) {
      std::string member = any_of(kCommonMembers);
      if (random_() % 5 == 0) {
        member = is_cxx ? any_of(kCxxMembers) : any_of(kCMembers);
      } else if (number % 2 == 0) {
        member = any_of(std::to_array({"char @", "short @", "long @", "int @ : 11", "char @ : 3"}));
      }
      for (std::size_t at = 0; (at = member.find('@')) != std::string::npos;) {
        member.replace(at, 1, fmt::format("m{}", left));
      }
      text += member + ";\n";
    }
    text += !is_cxx && random_() % 8 == 0 ? "short rest[];\n" : "";
    return fmt::format("{0}}};\nstruct S{1} global_{1};\n", text, number);
  }

  std::vector<std::size_t> some_members(const Type& record) {
    std::vector<std::size_t> indexes;
    for (std::size_t index = 0; index < record.members.size(); ++index) {
      if (random_() % 3 == 0) {
        indexes.push_back(index);
      }
    }
    return indexes;
  }

 private:
  // Zero, unless --gtest_random_seed gives another.
  std::mt19937_64 random_{static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed))};
};

bool is_plain(const Type& record) {
  return record.empty_members.empty() &&
         std::ranges::all_of(record.members, [](const types::Member& member) {
           return member.bits == 0 && !member.is_base && member.name != "_vptr" &&
                  member.size % member.alignment == 0 && member.size != types::kEndless;
         });
}

TEST_P(RandomDeclarations, CompileWithTheStatedLayout) {
  const auto& [compiler, is_cxx, flags] = GetParam();
  SKIP_WITHOUT_TOOL(compiler);
  std::string source = fmt::format("{}{}", kCommonTypes, is_cxx ? kCxxTypes : "");
  for (int number = 0; number < kStructs; ++number) {
    source += random_struct(number);
  }
  const std::string file = is_cxx ? "types.cpp" : "types.c";
  const std::string command = fmt::format("{} -w {} {}", compiler, flags, file);
  CompiledTypes program(file, source, command + " -shared -fPIC -o program");
  int declared = 0;
  const auto add = [&](const Type& record, const Declaration& declaration) {
    source += asserted_in_c(record, declaration);
    ++declared;
  };
  for (int number = 0; number < kStructs; ++number) {
    const Type& record = program.type_of(fmt::format("global_{}", number));
    if (record.members.empty()) {
      continue;
    }
    ASSERT_EQ(types::obstacle_to_rewriting(record), std::nullopt) << record.name;
    const std::vector<std::size_t> chosen = some_members(record);
    if (const auto order = types::reordered(record, chosen, kLine)) {
      add(record, *order);
      EXPECT_TRUE(!is_plain(record) || order->size <= record.size) << order->text;
    }
    if (const auto parts = types::split(record, chosen)) {
      add(record, parts->hot);
      add(record, parts->cold);
      for (std::size_t index = 0; index < record.members.size(); ++index) {
        EXPECT_NE(parts->hot.offsets[index].has_value(), parts->cold.offsets[index].has_value());
      }
    }
    types::Arrangement padded = types::arrangement_of(record);
    padded.fills_lines = number % 3 == 0;
    for (const std::size_t index : chosen) {
      padded.members[index].starts_line = true;
    }
    if (const auto declaration = types::declare(record, padded)) {
      add(record, *declaration);
      for (const std::size_t index : chosen) {
        EXPECT_EQ(declaration->offsets[index].value() % kLine, 0U) << declaration->text;
      }
    }
  }
  EXPECT_GT(declared, 3 * kStructs);
  EXPECT_EQ(program.errors_in(file, source, command + " -fsyntax-only"), "");
}

INSTANTIATE_TEST_SUITE_P(
    Compilers, RandomDeclarations,
    testing::Values(Compiler{"gcc", false, "-gdwarf-5"}, Compiler{"clang", false, "-gdwarf-5"},
                    Compiler{"g++", true, "-gdwarf-4 -std=c++17 -fno-access-control"},
                    Compiler{"clang++", true,
                             "-g -fstandalone-debug -std=c++17 -fno-access-control"}),
    [](const auto& each) {
      const std::string family = each.param.program.starts_with("clang") ? "clang" : "gcc";
      return family + (each.param.is_cxx ? "_cxx" : "_c");
    });

}  // namespace
}  // namespace memprof::test
