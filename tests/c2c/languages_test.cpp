// Programs in each language, built and recorded on this machine.

#include <nlohmann/json.hpp>

#include "memprof/base/parallel.h"
#include "report/report_fixture.h"
#include "support/host_checks.h"
#include "support/skip.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

constexpr int kNeverRanAtOnce = 77;

struct Contender {
  std::string name;
  std::vector<std::string> build;  // ends in the source's name
  std::string argument;
  std::string advice;  // a part of it
  std::string kind;    // of the finding
  std::string code;    // a part of that to paste
};

void PrintTo(const Contender& program, std::ostream* out) { *out << program.name; }

std::vector<Contender> contenders() {
  const std::vector<std::string> cxx{"c++",      "-O2", "-g",      "-std=c++17",
                                     "-pthread", "-o",  "program", "slots.cpp"};
  return {
      {"vector", cxx, "vector",
       "neighbouring elements (std::atomic<long int>, 8 bytes each): wrap each in a struct with "
       "alignas(64)",
       "pad", "struct alignas(64) Padded {\n  std::atomic<long int> value;"},
      {"pair", cxx, "pair", "which is a library's: keep them in a struct of your own", "pad", ""},
      {"pointer", cxx, "pointer", "share a reference count: copy the counted pointer once", "shard",
       ""},
      {"rust",
       {"rustc", "-O", "-g", "-o", "program", "stats.rs"},
       "",
       "Stats::misses on separate lines (#[repr(C, align(64))], and padding",
       "pad",
       "align(64)"},
      {"go",
       {"go", "build", "-o", "program", "stats.go"},
       "",
       "main.Stats::misses on separate lines (a field _ [64]byte between them)",
       "pad",
       "[64]byte"},
      {"fortran",
       {"gfortran", "-O2", "-g", "-fopenmp", "-o", "program", "counts.f90"},
       "",
       "(integer(kind=8), 8 bytes each): give the array a new first dimension of 8",
       "pad",
       ""},
  };
}

class Languages : public testing::TestWithParam<Contender> {};

INSTANTIATE_TEST_SUITE_P(Each, Languages, testing::ValuesIn(contenders()),
                         [](const auto& test) { return test.param.name; });

TEST_P(Languages, GetTheirOwnEditFromC2cAndFromAdvise) {
  Contender program = GetParam();
  SKIP_IF(!emulator().empty(), kEmulated) << "an emulated memprof cannot record";
  SKIP_IF(usable_cpu_count() < 2, kOneCpu);
  SKIP_WITHOUT_TIMER();
  SKIP_WITHOUT_TOOL(program.build.front());
  const TempDir folder;
  const std::string source = program.build.back();
  program.build.back() = source_dir() / "tests/c2c/programs" / source;
  const Outcome built = run_program(program.build, folder.path());
  ASSERT_EQ(built.status, 0) << built.err;
  const Outcome recorded =
      memprof({"record", "--backend", "timer", "--", "./program", program.argument}, folder.path());
  SKIP_IF(recorded.status == kNeverRanAtOnce, kCpusBusy);
  ASSERT_EQ(recorded.status, 0) << recorded.err;

  const auto lines =
      nlohmann::json::parse(memprof({"c2c", "--format=json"}, folder.path()).out)["lines"];
  ASSERT_FALSE(lines.empty());
  EXPECT_THAT(lines[0]["advice"].get<std::string>(), HasSubstr(program.advice));

  const Outcome advised = memprof({"advise", "--format=json"}, folder.path());
  const auto findings = nlohmann::json::parse(advised.out)["findings"];
  ASSERT_FALSE(findings.empty()) << advised.out;
  EXPECT_EQ(findings[0]["kind"], program.kind);
  EXPECT_THAT(findings[0]["srcline"].get<std::string>(), testing::StartsWith(source + ":"));
  if (!program.code.empty()) {
    EXPECT_THAT(findings[0]["code"].get<std::string>(), HasSubstr(program.code));
  }
}

}  // namespace
}  // namespace memprof::test
