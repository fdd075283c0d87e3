#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "kernel/open_events.h"
#include "memprof/abi/trace_records.h"
#include "memprof/capture/ring_sizes.h"
#include "ring_reader.h"

namespace memprof::capture {

// The ring that all the events of one CPU write to, and its AUX ring if one of them is a trace.
// The descriptors must stay open while it exists.
class CpuRing {
 public:
  using VisitRecord = std::function<void(abi::RecordView)>;
  using VisitTrace = std::function<void(std::uint64_t offset, RingBytes)>;

  CpuRing(host::PerfSyscalls& kernel, std::vector<EventDescriptor> descriptors);

  std::uint32_t cpu() const { return descriptors_.front().cpu; }
  bool traces() const { return descriptors_.front().traces; }

  // Gives zero, or the errno of a refusal.
  int map(const RingSizes& sizes, std::uint64_t page_size);
  void unmap();
  // Sends the other events' records to the mapped ring. Throws Error.
  void share();
  // The same for any event of this CPU.
  void take_output_of(int fd) const;

  // Any of the descriptors wakes for the ring, but one whose tasks have exited is always ready. So
  // they are waited on in turn. This is -1 once all have hung up.
  int wake_fd() const;
  void note_hang_up() { ++hung_up_; }

  void drain(const VisitRecord& visit_record, const VisitTrace& visit_trace);
  bool has_filled() const { return records_->has_filled(); }
  // After a drain: a trace stops when its ring fills, and stays stopped until this is called.
  void restart_stopped_trace();
  // Stopping a trace also flushes it.
  void restart_trace();

  // Read it before the trace starts: the kernel moves the base on, past older timestamps.
  std::optional<abi::TimeConversion> time_conversion() const;

 private:
  struct Unmap {
    host::PerfSyscalls* kernel;
    std::size_t size;
    void operator()(std::byte* start) const { kernel->unmap({start, size}); }
  };
  using Mapping = std::unique_ptr<std::byte, Unmap>;

  int map_part(Mapping& into, std::size_t size, std::uint64_t offset);
  abi::ControlPage& control_page() const;

  host::PerfSyscalls* kernel_;
  std::vector<EventDescriptor> descriptors_;  // the first is the one that is mapped
  Mapping data_mapping_;
  Mapping aux_mapping_;
  std::optional<RingReader> records_;
  std::optional<AuxReader> trace_;
  std::size_t hung_up_ = 0;
  bool trace_stopped_ = false;
};

struct MappedRings {
  std::vector<CpuRing> rings;
  RingSizes sizes;
  bool shrunk = false;             // the kernel would lock no more
  std::vector<std::string> notes;  // each size that was asked for and changed
};

// As large as was asked for, or as the kernel allows. Throws Error if it allows too little.
MappedRings map_rings(host::PerfSyscalls& kernel, const backend::Machine& machine,
                      const OpenEvents& events, const RingRequest& request);

}  // namespace memprof::capture
