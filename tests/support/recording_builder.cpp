#include "support/recording_builder.h"

#include <fcntl.h>

#include <utility>

#include "memprof/base/descriptor.h"

namespace memprof::test {

perfdata::Event memory_event(std::string name, std::uint64_t config, std::uint64_t id) {
  abi::EventAttr attr{.type = abi::kTypeRaw, .config = config, .sample_period = 1000};
  attr.sample_type = abi::kSampleIdentifier | abi::kSampleIp | abi::kSampleTid | abi::kSampleTime |
                     abi::kSampleAddr | abi::kSampleCpu | abi::kSamplePeriod |
                     abi::kSampleWeightStruct | abi::kSampleDataSrc;
  attr.sample_id_all = true;
  attr.precise_ip = 2;
  return {std::move(name), attr, {id}};
}

RecordingBuilder::RecordingBuilder()
    : events{memory_event("cpu/mem-loads,ldlat=30/P", 0x1cd, 1),
             memory_event("cpu/mem-stores/P", 0x82d0, 2)},
      features{.hostname = "recorded",
               .architecture = "x86_64",
               .cpu_id = "GenuineIntel,6,85,4",
               .cpu_count = 2,
               .online_cpu_count = 2,
               .cpu_places = {{0, 0}, {0, 1}},
               .nodes = {{.id = 0, .cpus = {0}}, {.id = 1, .cpus = {1}}}},
      settings{.backend = "intel", .target = "./app"} {
  events.front().attr.config1 = 30;
}

abi::SampleId RecordingBuilder::trailer(std::uint64_t time, std::uint32_t pid,
                                        std::uint32_t tid) const {
  return {.pid = pid, .tid = tid, .time = time, .id = events.front().ids.front(), .cpu = 0};
}

void RecordingBuilder::sample(abi::Sample sample, std::size_t event, abi::CpuMode mode) {
  sample.id = sample.id != 0 ? sample.id : events.at(event).ids.front();
  abi::SampleLayout(events.at(event).attr)
      .encode(records, sample, static_cast<std::uint16_t>(mode));
}

void RecordingBuilder::mmap(std::uint64_t time, const abi::MmapRecord& mmap) {
  abi::encode_mmap2(records, mmap, first_layout(), trailer(time, mmap.pid, mmap.tid));
}

void RecordingBuilder::comm(std::uint64_t time, const abi::CommRecord& comm) {
  abi::encode_comm(records, comm, first_layout(), trailer(time, comm.pid, comm.tid));
}

void RecordingBuilder::fork(const abi::TaskRecord& task) {
  abi::encode_task(records, abi::RecordType::kFork, task, first_layout(),
                   trailer(task.time, task.parent_pid, task.parent_tid));
}

void RecordingBuilder::exit(const abi::TaskRecord& task) {
  abi::encode_task(records, abi::RecordType::kExit, task, first_layout(),
                   trailer(task.time, task.parent_pid, task.parent_tid));
}

void RecordingBuilder::lost(std::uint64_t time, std::uint64_t count) {
  abi::encode_lost(records, {events.front().ids.front(), count}, first_layout(),
                   trailer(time, 0, 0));
}

std::uint32_t RecordingBuilder::allocation(perfdata::HeapObject object,
                                           std::vector<std::uint64_t> return_addresses) {
  heap.summary.tracked = true;
  ++heap.summary.allocations;
  object.stack = static_cast<std::uint32_t>(heap.stacks.size());
  heap.stacks.push_back({object.pid, object.from, std::move(return_addresses)});
  heap.objects.push_back(object);
  return static_cast<std::uint32_t>(heap.objects.size() - 1);
}

std::string RecordingBuilder::write(const std::string& path) const {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  perfdata::Writer writer(file.get(), path, options, events, features, settings);
  if (!heap.summary.why_not.empty()) {
    writer.write_heap({.summary = heap.summary});  // known from the start
  }
  writer.write_records(records.bytes());
  writer.write_pages(pages);
  writer.write_thread_areas(thread_areas);
  writer.write_counts(counts);
  if (heap.summary != perfdata::HeapSummary{}) {
    writer.write_heap(heap);
  }
  writer.end_round();
  writer.finish();
  return path;
}

}  // namespace memprof::test
