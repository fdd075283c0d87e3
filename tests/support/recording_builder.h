#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "memprof/abi/task_records.h"
#include "memprof/perfdata/writer.h"

namespace memprof::test {

// data_src words as Intel's driver writes them.
inline constexpr std::uint64_t kLoadFromL1 = 0x10268100142;
inline constexpr std::uint64_t kLoadFromL2 = 0x10468100442;
inline constexpr std::uint64_t kLoadFromL3 = 0x10668100842;
inline constexpr std::uint64_t kLoadFromRam = 0x11a50201042;
inline constexpr std::uint64_t kStoreToL1 = 0x1e05080144;

// An event with the fields that a hardware backend samples, and one id.
perfdata::Event memory_event(std::string name, std::uint64_t config, std::uint64_t id);

// Writes an exact scenario through the real writer. It starts as an Intel recording of loads and
// stores; change the public members before adding records, which keep the order they come in.
class RecordingBuilder {
 public:
  RecordingBuilder();

  std::vector<perfdata::Event> events;
  perfdata::Features features;
  perfdata::CaptureSettings settings;
  perfdata::WriterOptions options;
  perfdata::CaptureCounts counts;
  std::vector<perfdata::PageFacts> pages;
  std::vector<perfdata::ThreadArea> thread_areas;
  perfdata::HeapNotes heap;  // written only if it is not empty
  ByteBuffer records;

  // An id of zero becomes the event's.
  void sample(abi::Sample sample, std::size_t event = 0, abi::CpuMode mode = abi::CpuMode::kUser);
  void mmap(std::uint64_t time, const abi::MmapRecord& mmap);
  void comm(std::uint64_t time, const abi::CommRecord& comm);
  void fork(const abi::TaskRecord& task);
  void exit(const abi::TaskRecord& task);
  void lost(std::uint64_t time, std::uint64_t count);
  // Turns heap tracking on, and gives the object a stack of its own. Returns the object's index.
  std::uint32_t allocation(perfdata::HeapObject object,
                           std::vector<std::uint64_t> return_addresses);

  // Returns `path`.
  std::string write(const std::string& path) const;

 private:
  abi::SampleId trailer(std::uint64_t time, std::uint32_t pid, std::uint32_t tid) const;
  abi::SampleLayout first_layout() const { return abi::SampleLayout(events.front().attr); }
};

}  // namespace memprof::test
