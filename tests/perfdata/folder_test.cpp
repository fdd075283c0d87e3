// What `perf record --threads` writes.

#include <gmock/gmock.h>

#include "handmade.h"
#include "reading.h"

namespace memprof::perfdata::handmade {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ThreadsFolder : public testing::Test {
 protected:
  ThreadsFolder() {
    put("data", File{.data = record(82), .features = {{24, join(word(1))}}}.bytes());
    put("data.0", join(sample(1), sample(2)));
    put("data.1", {});
    put("data.2", record(81, deflated(sample(3))));
  }

  void put(const char* name, const ByteBuffer& bytes) const {
    folder.write(name, text_of(bytes.bytes()));
  }

  test::TempDir folder;
};

TEST_F(ThreadsFolder, IsReadByItsOwnNameOrByThatOfItsFirstFile) {
  put("data.old", sample(666));
  for (const std::string& path : {folder.path().string(), folder / "", folder / "data"}) {
    const Reading reading(path);
    EXPECT_THAT(reading.ips(), ElementsAre(1, 2, 3)) << path;
    EXPECT_THAT(reading.warnings, IsEmpty());
  }
}

TEST_F(ThreadsFolder, ACutPartIsNamedAndCostsTheOthersNothing) {
  std::filesystem::resize_file(folder / "data.0", kSampleSize + 10);
  const Reading reading(folder.path());
  EXPECT_THAT(reading.ips(), ElementsAre(1, 3));
  EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr("data.0 is cut short at byte 34")));
}

TEST_F(ThreadsFolder, AMissingPartIsRefused) {
  std::filesystem::remove(folder / "data.1");
  EXPECT_THAT(error_reading(folder.path()), HasSubstr("there is no " + folder / "data.1"));
  std::filesystem::remove(folder / "data.0");
  std::filesystem::remove(folder / "data.2");
  EXPECT_THAT(error_reading(folder / "data"), HasSubstr("there is no " + folder / "data.0"));
}

TEST_F(ThreadsFolder, OfAKilledRecorderHasNoFeatureToSaySo) {
  put("data", File().bytes());
  const Reading reading(folder.path());
  EXPECT_THAT(reading.ips(), ElementsAre(1, 2, 3));
  EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr("never finished")));
}

TEST_F(ThreadsFolder, AnOrdinaryFileIgnoresNumberedNeighbours) {
  put("data", File{.data = sample(9)}.bytes());
  EXPECT_THAT(Reading(folder / "data").ips(), ElementsAre(9));
}

}  // namespace
}  // namespace memprof::perfdata::handmade
