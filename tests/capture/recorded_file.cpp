#include "capture/recorded_file.h"

#include <algorithm>

#include <gtest/gtest.h>

#include "memprof/perfdata/recording.h"

namespace memprof::test {
namespace {

void take_record(abi::RecordView record, RecordedFile& file) {
  if (record.type() == abi::RecordType::kMmap2) {
    file.mappings.push_back(abi::decode_mmap(record).value());
  } else if (record.type() == abi::RecordType::kComm) {
    file.names.push_back(abi::decode_comm(record).value());
  } else if (record.type() == abi::RecordType::kLost) {
    file.lost += abi::decode_lost(record).value().count;
  } else if (record.type() == abi::RecordType::kMemprofNote) {
    EXPECT_TRUE(perfdata::read_note(record, file.notes));
  }
}

void take_sample(const perfdata::EventSet& events, abi::RecordView record, RecordedFile& file) {
  const std::uint32_t event = events.event_of_sample(record);
  ASSERT_NE(event, perfdata::EventSet::kUnknown);
  abi::Sample& sample = file.samples.emplace_back();
  ASSERT_TRUE(events.layout(event).decode(record, sample));
  std::vector<std::uint64_t>& chain = file.call_chains.emplace_back();
  for (ByteCursor frames(std::exchange(sample.callchain, {})); !frames.rest().empty();) {
    chain.push_back(frames.read<std::uint64_t>());
  }
}

}  // namespace

RecordedFile::RecordedFile(const std::string& path) {
  const perfdata::Recording recording(path);
  events = recording.events();
  features = recording.features();
  warnings = recording.warnings(recording.scan(
      {.on_record = [this](abi::RecordView record, std::uint64_t) { take_record(record, *this); },
       .on_samples =
           [&](unsigned, const perfdata::SampleBlock& block) {
             for (const std::uint32_t start : block.starts) {
               take_sample(recording.event_set(), block.record(start), *this);
             }
           }}));
  notes.settings = recording.settings();
}

const abi::MmapRecord* RecordedFile::code_of(std::string_view path_ending) const {
  const auto found = std::ranges::find_if(mappings, [&](const abi::MmapRecord& mapping) {
    return mapping.executable() && mapping.path.ends_with(path_ending);
  });
  return found == mappings.end() ? nullptr : &*found;
}

std::size_t RecordedFile::samples_within(std::uint64_t start, std::uint64_t size) const {
  return static_cast<std::size_t>(std::ranges::count_if(
      samples, [&](const abi::Sample& sample) { return sample.addr - start < size; }));
}

}  // namespace memprof::test
