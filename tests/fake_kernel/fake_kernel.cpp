#include "fake_kernel/fake_kernel.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "fake_kernel/open_rules.h"

namespace memprof::test {
namespace {

// Above any real descriptor, so that poll can tell the two kinds apart.
constexpr int kFirstFakeFd = 1 << 30;

std::size_t call_index(int fd) { return static_cast<std::size_t>(fd - kFirstFakeFd); }

}  // namespace

FakeKernel::FakeKernel(const MachineTree& tree)
    : machine_(tree.paths()), program_(machine_, events_) {}

void FakeKernel::set_count(std::uint32_t type, std::uint64_t config, FakeCount count) {
  counts_[{type, config}] = count;
}

std::vector<OpenCall> FakeKernel::enabled_calls() const {
  std::vector<OpenCall> enabled;
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    const int leader = calls_[index].group_fd;
    if (was_enabled_[index] && (leader == -1 || was_enabled_[call_index(leader)])) {
      enabled.push_back(calls_[index]);
    }
  }
  return enabled;
}

std::size_t FakeKernel::locked_bytes() const {
  std::size_t bytes = 0;
  for (const auto& mapping : mappings_) {
    bytes += mapping.second.first;
  }
  return bytes;
}

FakeEvent* FakeKernel::find(int fd) {
  const auto found = events_.find(fd);
  return found == events_.end() ? nullptr : &found->second;
}

void FakeKernel::enable(FakeEvent& event) {
  event.enabled = true;
  was_enabled_[call_index(event.call.result)] = true;
}

// The kernel sees no real exec, so this happens when the caller first waits or reads.
void FakeKernel::exec_program() {
  if (program_.started()) {
    return;
  }
  for (auto& [fd, event] : events_) {
    if (event.call.attr.enable_on_exec && event.call.pid > 0) {
      enable(event);
    }
  }
  program_.start();
}

int FakeKernel::open(const abi::EventAttr& attr, pid_t pid, int cpu, int group_fd) {
  OpenCall call{attr, pid, cpu, group_fd};
  int error = also_refuse ? also_refuse(call) : 0;
  if (error == 0) {
    error = check_open(machine_, events_, call);
  }
  call.result = error != 0 ? -error : kFirstFakeFd + static_cast<int>(calls_.size());
  calls_.push_back(call);
  was_enabled_.push_back(error == 0 && !attr.disabled);
  if (error == 0) {
    events_[call.result] = {.call = call,
                            .pmu = machine_.pmu_for(attr, cpu),
                            .id = 100 + calls_.size(),
                            .enabled = !attr.disabled};
  }
  return call.result;
}

void FakeKernel::close(int fd) { events_.erase(fd); }

int FakeKernel::control(int fd, Control control) {
  FakeEvent* event = find(fd);
  if (event == nullptr) {
    return -EBADF;
  }
  if (control == Control::kEnable) {
    enable(*event);
    return 0;
  }
  exec_program();
  event->enabled = false;
  event->trace_stopped = false;
  return 0;
}

int FakeKernel::set_output(int fd, int ring_fd) {
  FakeEvent* event = find(fd);
  const FakeEvent* owner = find(ring_fd);
  if (event == nullptr || owner == nullptr) {
    return -EBADF;
  }
  const auto traces = [&](const FakeEvent& e) {
    return machine_.driver_of(*e.pmu) == Driver::kSpe;
  };
  const OpenCall& from = event->call;
  const OpenCall& to = owner->call;
  if (event == owner || event->mapped || !owner->ring || from.cpu != to.cpu ||
      (from.cpu == -1 && from.pid != to.pid) || from.attr.use_clockid != to.attr.use_clockid ||
      (traces(*event) && traces(*owner) && event->pmu != owner->pmu)) {
    return -EINVAL;
  }
  event->ring = owner->ring;
  return 0;
}

int FakeKernel::event_id(int fd, std::uint64_t& id) {
  const FakeEvent* event = find(fd);
  if (event == nullptr) {
    return -EBADF;
  }
  id = event->id;
  return 0;
}

FakeCount FakeKernel::count_of(const FakeEvent& event) const {
  const OpenCall& call = event.call;
  if (!was_enabled_[call_index(call.result)] ||
      (call.group_fd != -1 && !was_enabled_[call_index(call.group_fd)])) {
    return {0, 0, 0};
  }
  const auto found = counts_.find({call.attr.type, call.attr.config});
  return found == counts_.end() ? FakeCount{} : found->second;
}

int FakeKernel::read(int fd, std::span<std::uint64_t> words) {
  const FakeEvent* event = find(fd);
  if (event == nullptr) {
    return -EBADF;
  }
  exec_program();
  const std::uint64_t format = event->call.attr.read_format;
  std::vector<std::uint64_t> out;
  const auto put_if = [&](std::uint64_t flag, std::uint64_t word) {
    if ((format & flag) != 0) {
      out.push_back(word);
    }
  };
  const bool as_group = (format & abi::kReadGroup) != 0;
  out.push_back(as_group ? 0 : count_of(*event).value);
  put_if(abi::kReadTimeEnabled, count_of(*event).time_enabled_ns);
  put_if(abi::kReadTimeRunning, count_of(*event).time_running_ns);
  for (const auto& [other_fd, other] : events_) {
    if (other_fd == fd || (as_group && other.call.group_fd == fd)) {
      out.front() += as_group ? 1 : 0;
      put_if(abi::kReadGroup, count_of(other).value);
      put_if(abi::kReadId, other.id);
      put_if(abi::kReadLost, other.lost);
    }
  }
  if (out.size() > words.size()) {
    return -ENOSPC;
  }
  std::ranges::copy(out, words.begin());
  return static_cast<int>(out.size());
}

int FakeKernel::check_mapping(const FakeEvent& event, std::size_t size,
                              std::uint64_t offset) const {
  const auto page_size = static_cast<std::size_t>(::getpagesize());
  const std::size_t pages = size / page_size;
  if ((event.call.cpu == -1 && event.call.attr.inherit) || size % page_size != 0 || pages == 0) {
    return EINVAL;
  }
  if (offset == 0 && (event.ring || (pages > 1 && !std::has_single_bit(pages - 1)))) {
    return EINVAL;
  }
  if (offset != 0) {
    const abi::ControlPage* page = event.ring ? &event.ring->page() : nullptr;
    if (page == nullptr || page->aux_offset != offset || page->aux_size != size ||
        offset < page_size + page->data_size || !std::has_single_bit(pages)) {
      return EINVAL;
    }
  }
  const std::size_t allowance =
      machine_.perf_mlock_kib * 1024 / page_size * page_size * machine_.pmus.online_cpus().size();
  if (locked_bytes() + size > allowance + machine_.memlock_bytes && machine_.paranoid > -1 &&
      !machine_.cap_ipc_lock) {
    return EPERM;
  }
  if (offset != 0 && machine_.driver_of(*event.pmu) != Driver::kSpe) {
    return EOPNOTSUPP;
  }
  return offset != 0 && pages < 2 ? ENOMEM : 0;
}

host::PerfSyscalls::Mapping FakeKernel::map(int fd, std::size_t size, std::uint64_t offset) {
  FakeEvent* event = find(fd);
  if (const int error = event == nullptr ? EBADF : check_mapping(*event, size, offset)) {
    return {.error = -error};
  }
  if (offset == 0) {
    event->ring = std::make_shared<FakeRing>(size);
    event->mapped = true;
    ProgramRun::publish_clock(event->ring->page());
    ring_sizes_.push_back(event->ring->page().data_size);
  }
  const std::span<std::byte> bytes =
      offset == 0 ? event->ring->bytes() : event->ring->add_aux(size);
  mappings_[bytes.data()] = {size, event->ring};
  return {.bytes = bytes};
}

// Unmapping a ring detaches every event that wrote to it.
void FakeKernel::unmap(std::span<std::byte> bytes) {
  const std::shared_ptr<FakeRing> ring = mappings_.at(bytes.data()).second;
  mappings_.erase(bytes.data());
  for (auto& [fd, event] : events_) {
    if (event.ring == ring && ring->bytes().data() == bytes.data()) {
      event.ring.reset();
      event.mapped = false;
    }
  }
}

int FakeKernel::poll(std::span<pollfd> fds, int timeout_ms) {
  exec_program();
  const bool has_burst = !bursts_.empty();
  if (has_burst) {
    program_.run(bursts_.front());
    bursts_.pop_front();
  } else if (on_program_end) {
    std::exchange(on_program_end, nullptr)();
  }

  std::vector<pollfd> real(fds.begin(), fds.end());
  for (pollfd& entry : real) {
    entry.fd = entry.fd >= kFirstFakeFd ? -1 : entry.fd;
  }
  int ready = ::poll(real.data(), real.size(), has_burst ? 0 : timeout_ms);
  if (ready < 0) {
    return -errno;
  }
  for (std::size_t index = 0; index < fds.size(); ++index) {
    fds[index].revents = real[index].revents;
    const FakeEvent* event = find(fds[index].fd);
    if (has_burst && event != nullptr && event->ring && event->ring->has_unread_data()) {
      fds[index].revents = POLLIN;
      ++ready;
    }
  }
  return ready;
}

}  // namespace memprof::test
