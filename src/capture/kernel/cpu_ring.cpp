#include "kernel/cpu_ring.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "memprof/backend/refusal.h"
#include "memprof/base/error.h"
#include "memprof/base/text.h"

namespace memprof::capture {
namespace {

bool reports_truncation(abi::RecordView record) {
  if (record.type() != abi::RecordType::kAux) {
    return false;
  }
  const auto aux = abi::decode_body<abi::AuxRecord>(record);
  return aux && (aux->flags & abi::kAuxTruncated) != 0;
}

std::vector<CpuRing> unmapped_rings(host::PerfSyscalls& kernel, const OpenEvents& events) {
  std::map<std::uint32_t, std::vector<EventDescriptor>> by_cpu;
  for (const EventDescriptor& descriptor : events.descriptors()) {
    by_cpu[descriptor.cpu].push_back(descriptor);
  }
  std::vector<CpuRing> rings;
  rings.reserve(by_cpu.size());
  for (auto& [cpu, descriptors] : by_cpu) {
    rings.emplace_back(kernel, std::move(descriptors));
  }
  return rings;
}

// Maps all of them or none.
int map_each(std::vector<CpuRing>& rings, const RingSizes& sizes, std::uint64_t page_size) {
  for (CpuRing& ring : rings) {
    if (const int error_number = ring.map(sizes, page_size); error_number != 0) {
      std::ranges::for_each(rings, &CpuRing::unmap);
      return error_number;
    }
  }
  return 0;
}

void note_changed_size(std::string_view ring, std::optional<std::uint64_t> asked, std::uint64_t got,
                       std::vector<std::string>& notes) {
  if (!asked || *asked == got) {
    return;
  }
  if (got == 0) {
    notes.emplace_back("-m: the second size is ignored, as this backend has no AUX buffer");
    return;
  }
  notes.push_back(fmt::format("-m: each CPU's {} is {}, not {}: {}", ring, size_text(got),
                              size_text(*asked),
                              got > *asked ? "it must be a power of two pages"
                                           : "no more memory can be locked (see ulimit -l and "
                                             "kernel.perf_event_mlock_kb)"));
}

}  // namespace

CpuRing::CpuRing(host::PerfSyscalls& kernel, std::vector<EventDescriptor> descriptors)
    : kernel_(&kernel),
      descriptors_(std::move(descriptors)),
      data_mapping_(nullptr, Unmap{}),
      aux_mapping_(nullptr, Unmap{}) {
  // An AUX ring can only be mapped through an event that traces.
  std::ranges::stable_partition(descriptors_, &EventDescriptor::traces);
}

abi::ControlPage& CpuRing::control_page() const {
  return *reinterpret_cast<abi::ControlPage*>(data_mapping_.get());
}

int CpuRing::map_part(Mapping& into, std::size_t size, std::uint64_t offset) {
  const auto mapping = kernel_->map(descriptors_.front().fd, size, offset);
  into = Mapping(mapping.bytes.data(), Unmap{.kernel = kernel_, .size = size});
  return -mapping.error;
}

int CpuRing::map(const RingSizes& sizes, std::uint64_t page_size) {
  if (const int error_number = map_part(data_mapping_, page_size + sizes.data, 0)) {
    return error_number;
  }
  abi::ControlPage& control = control_page();
  records_.emplace(control, Bytes(data_mapping_.get() + page_size, sizes.data));
  if (!traces()) {
    return 0;
  }
  control.aux_offset = page_size + sizes.data;
  control.aux_size = sizes.aux;
  if (const int error_number = map_part(aux_mapping_, sizes.aux, control.aux_offset)) {
    return error_number;
  }
  trace_.emplace(control, Bytes(aux_mapping_.get(), sizes.aux));
  return 0;
}

void CpuRing::unmap() {
  trace_.reset();
  records_.reset();
  aux_mapping_.reset();
  data_mapping_.reset();
}

void CpuRing::share() {
  for (const EventDescriptor& descriptor : std::span(descriptors_).subspan(1)) {
    take_output_of(descriptor.fd);
  }
}

void CpuRing::take_output_of(int fd) const {
  if (const int result = kernel_->set_output(fd, descriptors_.front().fd); result < 0) {
    throw Error(
        fmt::format("the events of CPU {} cannot share a buffer: {}", cpu(), errno_text(-result)),
        "record fewer events at once");
  }
}

int CpuRing::wake_fd() const {
  return hung_up_ < descriptors_.size() ? descriptors_[hung_up_].fd : -1;
}

void CpuRing::drain(const VisitRecord& visit_record, const VisitTrace& visit_trace) {
  records_->drain([&](abi::RecordView record) {
    trace_stopped_ = trace_stopped_ || reports_truncation(record);
    visit_record(record);
  });
  if (trace_) {
    trace_->drain([&](std::uint64_t offset, RingBytes bytes) {
      // A full ring need not give a record. Restarting a trace that had not stopped does no harm.
      trace_stopped_ = trace_stopped_ || bytes.size() > trace_->capacity() / 4 * 3;
      visit_trace(offset, bytes);
    });
  }
}

void CpuRing::restart_stopped_trace() {
  if (std::exchange(trace_stopped_, false)) {
    restart_trace();
  }
}

void CpuRing::restart_trace() {
  for (const EventDescriptor& descriptor : descriptors_) {
    if (descriptor.traces) {
      // Before Linux 6.16 the event still counts as active, so enabling alone would do nothing.
      kernel_->control(descriptor.fd, host::PerfSyscalls::Control::kDisable);
      kernel_->control(descriptor.fd, host::PerfSyscalls::Control::kEnable);
    }
  }
}

std::optional<abi::TimeConversion> CpuRing::time_conversion() const {
  abi::ControlPage& control = control_page();
  const std::atomic_ref sequence(control.lock);
  const auto read = [](auto& field) {
    return std::atomic_ref(field).load(std::memory_order_acquire);
  };
  for (;;) {
    const std::uint32_t before = sequence.load(std::memory_order_acquire);
    const std::uint64_t capabilities = read(control.capabilities);
    const abi::TimeConversion conversion{
        .shift = read(control.time_shift),
        .mult = read(control.time_mult),
        .zero = read(control.time_zero),
        .cycles = read(control.time_cycles),
        .mask = read(control.time_mask),
        .short_counter = (capabilities & abi::kCapUserTimeShort) != 0};
    if (before % 2 == 0 && sequence.load(std::memory_order_acquire) == before) {
      return (capabilities & abi::kCapUserTimeZero) != 0 ? std::optional(conversion) : std::nullopt;
    }
  }
}

MappedRings map_rings(host::PerfSyscalls& kernel, const backend::Machine& machine,
                      const OpenEvents& events, const RingRequest& request) {
  MappedRings mapped{.rings = unmapped_rings(kernel, events)};
  const auto page_size = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  mapped.sizes = first_ring_sizes(
      request, {.cpus = mapped.rings.size(),
                .traces = std::ranges::any_of(mapped.rings, &CpuRing::traces),
                .copies_stacks = events.plan().copies_stacks(),
                .page_size = page_size,
                .memory_size = page_size * static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES))});
  while (const int error_number = map_each(mapped.rings, mapped.sizes, page_size)) {
    const auto smaller = smaller_ring_sizes(mapped.sizes, page_size);
    if (!smaller || (error_number != EPERM && error_number != ENOMEM)) {
      throw backend::explain_failed_map(machine, mapped.sizes.data + mapped.sizes.aux, error_number)
          .error();
    }
    mapped.sizes = *smaller;
    mapped.shrunk = true;
  }
  std::ranges::for_each(mapped.rings, &CpuRing::share);
  note_changed_size("buffer", request.data, mapped.sizes.data, mapped.notes);
  note_changed_size("AUX buffer", request.aux, mapped.sizes.aux, mapped.notes);
  return mapped;
}

}  // namespace memprof::capture
