#include <algorithm>
#include <map>
#include <sstream>

#include <gtest/gtest.h>

#include "memprof/symbols/binary.h"
#include "record_fixture.h"

// The timer backend on the real kernel, against programs that say where their data is.
namespace memprof::test {
namespace {

struct AnnouncedData {
  std::uint64_t start = 0;
  std::uint64_t size = 0;

  bool holds(std::uint64_t address) const { return address - start < size; }
};

bool is_load_or_store(const abi::Sample& sample) {
  return (sample.data_src & (abi::kOpLoad | abi::kOpStore)) != 0;
}

class TimerOnKnownProgram : public Record {
 protected:
  void profile(const std::string& name, const std::string& types = "ldst") {
    const Outcome outcome = record({"-t", types, "-F", "2000", "--", program_path(name), "0.5"});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    std::istringstream lines(outcome.out);
    std::string label;
    for (AnnouncedData found;
         lines >> label >> std::hex >> found.start >> std::dec >> found.size;) {
      data[label] = found;
    }
    read_samples(std::filesystem::canonical(program_path(name)));
  }

  // The samples of the function that has the most, which must be `name`.
  const std::vector<abi::Sample>& hottest(const std::string& name) {
    const auto first = std::ranges::max_element(
        by_function, {}, [](const auto& entry) { return entry.second.size(); });
    EXPECT_TRUE(first != by_function.end() && first->first == name);
    EXPECT_GT(by_function[name].size(), 100);
    return by_function[name];
  }

  // No address may be wrong.
  template <typename IsRight>
  void expect_addresses(const std::vector<abi::Sample>& samples, double share_on_x86,
                        IsRight is_right) {
    std::size_t right = 0;
    for (const abi::Sample& sample : samples) {
      if (sample.addr != 0) {
        ++right;
        ASSERT_TRUE(is_right(sample)) << std::hex << sample.addr << " at " << sample.ip;
      }
      ASSERT_EQ(sample.weight, 0);
      ASSERT_EQ(abi::level_text(abi::DataSource::unpack(sample.data_src)), std::nullopt);
    }
    if (kTicksFollowAccesses) {
      EXPECT_GE(static_cast<double>(right), share_on_x86 * static_cast<double>(samples.size()));
    }
  }

  std::map<std::string, AnnouncedData> data;
  std::map<std::string, std::vector<abi::Sample>> by_function;  // "" for outside the program

 private:
  void read_samples(const std::string& program) {
    const RecordedFile file = recorded();
    ASSERT_NE(file.code_of(program), nullptr);
    const abi::MmapRecord& code = *file.code_of(program);
    EXPECT_FALSE(file.events.at(0).attr.samples(abi::kSampleRegsUser));
    const symbols::Binary binary({.image = symbols::ElfFile::open(program).value()});
    for (const abi::Sample& sample : file.samples) {
      const std::uint64_t offset = sample.ip - code.start;
      const auto address = offset < code.length
                               ? binary.image()->address_at_offset(offset + code.file_offset)
                               : std::nullopt;
      const auto symbol = address ? binary.functions().find(*address) : std::nullopt;
      by_function[std::string(symbol ? symbol->name : "")].push_back(sample);
    }
  }
};

TEST_F(TimerOnKnownProgram, GatherLoadsFromItsTable) {
  profile("gather");
  expect_addresses(hottest("gather"), 0.9, [&](const abi::Sample& sample) {
    return data["table"].holds(sample.addr) && (sample.addr - data["table"].start) % 8 == 0 &&
           abi::DataSource::unpack(sample.data_src).op == abi::kOpLoad;
  });
}

TEST_F(TimerOnKnownProgram, EachNeighbourUpdatesItsOwnCounter) {
  profile("neighbours");
  std::map<std::uint32_t, std::uint64_t> counter_of_thread;
  expect_addresses(hottest("count_up"), 0.9, [&](const abi::Sample& sample) {
    return data["counters"].holds(sample.addr) &&
           counter_of_thread.try_emplace(sample.tid, sample.addr).first->second == sample.addr;
  });
  if (kTicksFollowAccesses) {
    ASSERT_EQ(counter_of_thread.size(), 2);
    EXPECT_NE(counter_of_thread.begin()->second, counter_of_thread.rbegin()->second);
  }
}

TEST_F(TimerOnKnownProgram, AChaseKeepsItsLoadsButNotTheirAddresses) {
  profile("chase");
  const auto& samples = hottest("chase");
  expect_addresses(samples, 0, [](const abi::Sample&) { return false; });
  if (kTicksFollowAccesses) {
    EXPECT_GT(std::ranges::count_if(samples, is_load_or_store), samples.size() / 2);
  }
}

TEST_F(TimerOnKnownProgram, AChaseIsNotedByTheFieldThatItReadsNext) {
  profile("chase");
  const auto& samples = hottest("chase");
  const RecordedFile file = recorded();
  std::size_t noted = 0;
  for (const perfdata::StallEvidence& next : file.notes.stalls) {
    if (std::ranges::count(samples, next.ip, &abi::Sample::ip) != 0) {
      ++noted;
      ASSERT_EQ(next.flags, perfdata::StallEvidence::kNextOfChase);
      ASSERT_TRUE(data["nodes"].holds(next.address));
      ASSERT_EQ((next.address - data["nodes"].start) % 64, 8);
    }
  }
  if (kTicksFollowAccesses) {
    EXPECT_GT(noted, samples.size() / 2);
  }
}

TEST_F(TimerOnKnownProgram, ThreadLocalDataGetsNoWrongAddress) {
  profile("thread_local");
  expect_addresses(hottest("update_slots"), 0,
                   [&](const abi::Sample& sample) { return data["slots"].holds(sample.addr); });
}

TEST_F(TimerOnKnownProgram, AStoreThatASwitchJumpedPastIsNotReported) {
  profile("interpreter");
  expect_addresses(hottest("interpret"), 0, [&](const abi::Sample& sample) {
    return !data["cells"].holds(sample.addr) || (sample.addr - data["cells"].start) % 16 == 0;
  });
}

TEST_F(TimerOnKnownProgram, AskingForStoresLeavesOutLoadsButKeepsUpdates) {
  profile("gather", "store");
  EXPECT_TRUE(by_function["gather"].empty());
  if (kTicksFollowAccesses) {
    profile("neighbours", "store");
    EXPECT_GT(by_function["count_up"].size(), 100);
  }
}

}  // namespace
}  // namespace memprof::test
