#include <algorithm>
#include <random>
#include <utility>

#include <gmock/gmock.h>

#include "handmade.h"
#include "reading.h"

namespace memprof::perfdata::handmade {
namespace {

using testing::HasSubstr;

using Placed = std::vector<std::pair<std::uint64_t, std::string>>;  // offset, and bytes

struct Records {
  Placed samples;
  Placed others;
  std::uint64_t end = 0;

  bool operator==(const Records&) const = default;
};

// Appends records of many sizes, the least and the most among them, and traces between.
Records append_random_records(ByteBuffer& file, unsigned seed) {
  std::mt19937 random(seed);
  Records records;
  for (std::uint64_t index = 0; index < 200; ++index) {
    const std::size_t size = index == 50 ? 65527 : random() % (index % 40 == 0 ? 3000 : 60);
    const std::string filler(size, static_cast<char>(index));
    const ByteBuffer body = join(bytes_of_text(filler));
    const unsigned kind = random() % 8;
    const ByteBuffer one = kind == 0   ? record(71, join(word(size), zeros(32)))
                           : kind == 1 ? record(200, body)
                                       : record(9, body);
    (kind > 1 ? records.samples : records.others).emplace_back(file.size(), text_of(one.bytes()));
    file.append((kind == 0 ? join(one, body) : one).bytes());
  }
  records.end = file.size();
  return records;
}

Records scan_records(const Recording& recording, unsigned workers, std::size_t block_size) {
  Records records;
  std::vector<Placed> shares(workers);
  std::uint64_t progress = 0;
  const auto on_record = [&](abi::RecordView one, std::uint64_t offset) {
    if (one.type() != abi::RecordType::kAttr) {
      records.others.emplace_back(offset, text_of(one.bytes()));
    }
  };
  const auto on_samples = [&](unsigned worker, const SampleBlock& block) {
    for (const std::uint32_t start : block.starts) {
      shares.at(worker).emplace_back(block.offset + start, text_of(block.record(start).bytes()));
    }
  };
  const auto on_progress = [&](std::uint64_t done, std::uint64_t total) {
    EXPECT_TRUE(std::exchange(progress, done) <= done && done <= total);
  };
  const ScanResult result =
      recording.scan({workers, on_record, on_samples, on_progress, {}, block_size});
  for (const Placed& share : shares) {
    records.samples.insert(records.samples.end(), share.begin(), share.end());
  }
  std::ranges::sort(records.samples);
  EXPECT_EQ(result.sample_records, records.samples.size());
  records.end = result.end;
  return records;
}

class Scanning : public testing::TestWithParam<unsigned> {
 protected:
  std::string saved() const { return folder.write("perf.data", text_of(file.bytes())); }

  static constexpr std::size_t kBlockSizes[] = {61, 64, 1000, 4096, 65536, 1 << 20};
  const unsigned workers = GetParam();
  test::TempDir folder;
  ByteBuffer file = pipe_start();
  Records expected = append_random_records(file, workers);
};

INSTANTIATE_TEST_SUITE_P(Workers, Scanning, testing::Values(1, 2, 5));

TEST_P(Scanning, GivesTheSameRecordsForAnyBlockSize) {
  const Recording recording(saved());
  for (const std::size_t block_size : kBlockSizes) {
    EXPECT_TRUE(scan_records(recording, workers, block_size) == expected) << block_size;
  }
}

TEST_P(Scanning, StopsAtTheSameCutRecord) {
  file.append(record(9, zeros(5000)).bytes().first(4000));
  const Recording recording(saved());
  for (const std::size_t block_size : kBlockSizes) {
    EXPECT_TRUE(scan_records(recording, workers, block_size) == expected) << block_size;
  }
}

TEST_P(Scanning, ReportsTheFirstDamage) {
  const std::uint64_t first = expected.samples[60].first;
  file.patch(first, word(0));
  file.patch(expected.samples[70].first, word(0));
  const Recording recording(saved());
  for (const std::size_t block_size : kBlockSizes) {
    EXPECT_THAT([&] { scan_records(recording, workers, block_size); },
                testing::ThrowsMessage<Error>(HasSubstr("byte " + std::to_string(first) + ":")));
  }
}

TEST_P(Scanning, PassesOnWhatEitherFunctionThrows) {
  const Recording recording(saved());
  const auto fail = [](const auto&...) { throw std::domain_error("stop"); };
  EXPECT_THROW(recording.scan({.workers = workers, .on_record = fail, .block_size = 64}),
               std::domain_error);
  EXPECT_THROW(recording.scan({.workers = workers, .on_samples = fail, .block_size = 64}),
               std::domain_error);
}

}  // namespace
}  // namespace memprof::perfdata::handmade
