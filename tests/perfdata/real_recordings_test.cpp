#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "reading.h"
#include "support/skip.h"

namespace memprof::perfdata {
namespace {

TEST(RealRecordings, EachGivesItsSampleRecordsAndEverySampleHasAnEvent) {
  SKIP_WITHOUT_RECORDINGS();
  const auto folder = test::recordings_dir();
  const auto expected = nlohmann::json::parse(test::read_file(*folder / "expected.json"));
  std::size_t files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(*folder)) {
    if (entry.path().extension() != ".data") {
      continue;
    }
    const std::string name = entry.path().filename();
    SCOPED_TRACE(name);
    const Reading reading(entry.path());
    EXPECT_EQ(reading.samples.size(), expected.at(name).at("sample_records").get<std::size_t>());
    EXPECT_EQ(std::ranges::count(reading.sample_events, EventSet::kUnknown), 0);
    EXPECT_THAT(reading.warnings, testing::IsEmpty());
    ++files;
  }
  EXPECT_EQ(files, expected.size());
}

}  // namespace
}  // namespace memprof::perfdata
