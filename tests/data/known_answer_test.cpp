#include <fnmatch.h>

#include <iostream>
#include <map>
#include <sstream>
#include <tuple>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "data/data_fixture.h"
#include "end_to_end/record_fixture.h"
#include "memprof/base/text.h"
#include "support/host_checks.h"

// Records programs that say what their hot functions touch (programs/data/truth.h), and checks the
// name of every sample there.
namespace memprof::test {
namespace {

constexpr std::uint64_t kFewestHotSamples = 30;

// `object` and `field` are shell patterns.
struct Truth {
  std::uint64_t size = 0;
  std::string object;
  std::string field;
};

struct Score {
  std::uint64_t hot = 0;
  std::uint64_t objects = 0;
  std::uint64_t typed_objects = 0;
  std::uint64_t fields = 0;
  std::map<std::string, std::uint64_t> by_object;
  std::map<std::string, std::uint64_t> wrong;
  std::map<std::string, std::uint64_t> missed;
};

// Only * is special.
bool matches(const std::string& pattern, const std::string& text) {
  std::string escaped;
  for (const char letter : pattern) {
    escaped += letter == '[' ? "\\[" : std::string(1, letter);
  }
  return ::fnmatch(escaped.c_str(), text.c_str(), 0) == 0;
}

// The same site, with a size in place of the type.
bool matches_by_size(const std::string& pattern, const std::string& text) {
  const std::size_t site = pattern.find(" allocated at ");
  return site != std::string::npos && matches("*B" + pattern.substr(site), text);
}

bool names_only_a_mapping(const std::string& object) {
  return object.empty() || object.starts_with("[heap]") || object.starts_with("anonymous mapping");
}

class Truths {
 public:
  explicit Truths(const std::string& announced) {
    for (const std::string_view line : split(announced, '\n')) {
      const std::vector<std::string_view> parts = split(line, '\t');
      Truth truth{.object = std::string(parts.at(2)), .field = std::string(parts.at(3))};
      std::uint64_t address = 0;
      std::uint64_t stride = 0;
      std::uint64_t count = 0;
      std::istringstream(std::string(parts[1])) >> std::hex >> address >> std::dec >> truth.size >>
          stride >> count;
      if (truths_.empty() || truths_.back().object != truth.object ||
          truths_.back().field != truth.field) {
        truths_.push_back(truth);
      }
      auto& places = by_function_[std::string(parts[0])];
      for (std::uint64_t index = 0; index < count; ++index) {
        places[address + index * stride] = truths_.size() - 1;
      }
    }
  }

  Score score(const nlohmann::json& rows) const {
    Score score;
    for (const nlohmann::json& row : rows) {
      const auto text = [&](const char* key) {
        return row[key].is_null() ? "" : row[key].get<std::string>();
      };
      if (const Truth* const truth = find(text("sym"), parse_hex(text("daddr")).value_or(0))) {
        judge(*truth, text("object"), text("field"), row["samples"], score);
      }
    }
    return score;
  }

 private:
  const Truth* find(const std::string& symbol, std::uint64_t address) const {
    const auto places = by_function_.find(symbol.substr(0, symbol.find('(')));
    if (places == by_function_.end()) {
      return nullptr;
    }
    auto place = places->second.upper_bound(address);
    if (place == places->second.begin()) {
      return nullptr;
    }
    const Truth& truth = truths_[(--place)->second];
    return address - place->first < truth.size ? &truth : nullptr;
  }

  static void judge(const Truth& truth, const std::string& object, const std::string& field,
                    std::uint64_t samples, Score& score) {
    score.hot += samples;
    score.typed_objects += matches(truth.object, object) ? samples : 0;
    if (matches(truth.object, object) || matches_by_size(truth.object, object)) {
      score.objects += samples;
      score.by_object[object] += samples;
    } else {
      (names_only_a_mapping(object) ? score.missed
                                    : score.wrong)[object + " for " + truth.object] += samples;
    }
    if (matches(truth.field, field)) {
      score.fields += samples;
    } else {
      (field.empty() ? score.missed : score.wrong)[field + " for " + truth.field] += samples;
    }
  }

  std::vector<Truth> truths_;
  std::map<std::string, std::map<std::uint64_t, std::size_t>> by_function_;
};

Score score_recording(const std::string& folder, const std::string& announced) {
  const Outcome report =
      memprof({"report", "-s", "sym,daddr,object,field", "--format", "json"}, folder);
  EXPECT_EQ(report.status, 0) << report.err;
  return Truths(announced).score(nlohmann::json::parse(report.out).at("tables").at(0).at("rows"));
}

void expect_right_names(const Score& score) {
  std::cout << fmt::format("{} hot samples: {} with the right object ({} by type), {} field\n",
                           score.hot, score.objects, score.typed_objects, score.fields);
  EXPECT_THAT(score.wrong, testing::IsEmpty());
  EXPECT_GE(100 * score.objects, 95 * score.hot) << testing::PrintToString(score.missed);
  EXPECT_GE(100 * score.fields, 90 * score.hot) << testing::PrintToString(score.missed);
}

using Case = std::tuple<const char*, const char*, const char*>;

class KnownAnswer : public testing::TestWithParam<Case> {};

TEST_P(KnownAnswer, HotSamplesHaveTheRightObjectAndField) {
  const auto [name, compiler, backend] = GetParam();
  const std::string program = data_program(compiler, name);
  SKIP_IF(std::string_view(name).ends_with("_jemalloc") &&
              run_program({"cc", "-print-file-name=libjemalloc_pic.a"}).out.front() != '/',
          kNoTool)
      << "libjemalloc_pic.a is not installed";
  SKIP_UNLESS_BUILT(program);
  SKIP_WITHOUT_AGENT();
  if (backend == std::string("probe")) {
    SKIP_WITHOUT_PROBE();
  } else {
    SKIP_WITHOUT_TIMER();
  }
  const TempDir folder;
  folder.write("numbers.bin", std::string(1 << 17, 'x'));
  const Outcome outcome =
      memprof({"record", "--backend", backend, "-F",
               backend == std::string("probe") ? "max" : "2000", program, "0.25"},
              folder.path());
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Score score = score_recording(folder.path(), outcome.out);
  expect_right_names(score);
  EXPECT_EQ(score.typed_objects, score.objects) << testing::PrintToString(score.by_object);
  if (kTicksFollowAccesses) {
    EXPECT_GE(score.hot, kFewestHotSamples);
  }
}

std::string case_name(const testing::TestParamInfo<Case>& test) {
  return fmt::format("{}_{}_{}", std::get<0>(test.param), std::get<1>(test.param),
                     std::get<2>(test.param));
}

INSTANTIATE_TEST_SUITE_P(
    , KnownAnswer,
    testing::Combine(testing::Values("array_of_structs", "linked_nodes", "vector", "map",
                                     "make_shared", "bss_global", "thread_stack", "reallocated",
                                     "reused_address", "freed_elsewhere", "forked", "wrapped",
                                     "unoptimised", "other_data", "late_library"),
                     testing::Values("gcc", "clang"), testing::Values("probe", "timer")),
    case_name);

INSTANTIATE_TEST_SUITE_P(
    Allocators, KnownAnswer,
    testing::Combine(testing::Values("pools", "pools_unoptimised", "pools_vectorised",
                                     "memory_resources", "shared_header",
                                     "shared_header_unoptimised", "trailing_array",
                                     "forked_jemalloc", "reallocated_jemalloc", "gold_jemalloc"),
                     testing::Values("gcc", "clang"), testing::Values("probe")),
    case_name);

INSTANTIATE_TEST_SUITE_P(Languages, KnownAnswer,
                         testing::Values(Case{"collections", "rustc", "probe"},
                                         Case{"collections", "rustc", "timer"},
                                         Case{"collections_v0", "rustc", "probe"},
                                         Case{"allocatables", "gfortran", "probe"},
                                         Case{"allocatables", "gfortran", "timer"},
                                         Case{"vector_jemalloc", "gcc", "timer"},
                                         Case{"vector_jemalloc", "clang", "probe"},
                                         Case{"shared_header", "gcc", "timer"}),
                         case_name);

using WithoutTheAgent = Record;

TEST_F(WithoutTheAgent, ARunningProgramsThreadsHaveTheirNames) {
  const std::string program = data_program("gcc", "other_data");
  SKIP_UNLESS_BUILT(program);
  folder.write("numbers.bin", std::string(1 << 17, 'x'));
  const RunningProgram running({program, kUntilKilled}, folder.path());
  wait_until([&] { return running.out_so_far().find("numbers.bin") != std::string::npos; });
  SKIP_IF(!std::ifstream(fmt::format("/proc/{}/auxv", running.pid())) ||
              (::geteuid() != 0 && host::read_unsigned("/proc/sys/kernel/yama/ptrace_scope") > 0U),
          kConfined)
      << "this user may not read the memory of another process";
  RunningProgram recorder = start({"-p", std::to_string(running.pid())});
  wait_for_samples([](const RecordedFile& file) { return file.samples.size() >= 500; });
  ::kill(recorder.pid(), SIGINT);
  ASSERT_EQ(recorder.wait().status, 0);

  const Score score = score_recording(folder.path(), running.out_so_far());
  expect_right_names(score);
  EXPECT_TRUE(score.by_object.size() == 4 || !kTicksFollowAccesses);
  EXPECT_THAT(memprof({"report", "--sort=object"}, folder.path()).out,
              testing::HasSubstr("Heap is named by mapping, because"));
}

}  // namespace
}  // namespace memprof::test
