#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "fake_kernel/fake_event.h"
#include "fake_kernel/fake_machine.h"
#include "fake_kernel/program_run.h"
#include "machines/machines.h"
#include "memprof/host/perf_syscalls.h"

namespace memprof::test {

// What one descriptor of a counting event reads, once it has been enabled.
struct FakeCount {
  std::uint64_t value = 0;
  std::uint64_t time_enabled_ns = 1'000'000;
  std::uint64_t time_running_ns = 1'000'000;  // less, for an event that was multiplexed
};

// The perf interface of the machine that a tree describes, for the tree's user. It is as strict as
// Linux and its drivers, with the same errno, and as lax: a code that the hardware does not know
// opens, and counts nothing. It knows nothing of memprof's plans. For one thread.
class FakeKernel final : public host::PerfSyscalls {
 public:
  explicit FakeKernel(const MachineTree& tree);

  // Asked before the usual rules. Gives a positive errno to refuse the call with, or zero.
  std::function<int(const OpenCall&)> also_refuse;
  FakeMachine& machine() { return machine_; }

  // Events that were given no count read zero.
  void set_count(std::uint32_t type, std::uint64_t config, FakeCount count);

  // The profiled program execs at the first poll, and then makes one burst of accesses at each.
  // The hardware samples every access that an enabled event's filters pass.
  void queue_burst(std::vector<FakeAccess> accesses) { bursts_.push_back(std::move(accesses)); }
  std::function<void()> on_program_end;

  // Every call of open, refused or not.
  const std::vector<OpenCall>& calls() const { return calls_; }
  // The calls whose events were ever enabled, which leaves out probes and trials.
  std::vector<OpenCall> enabled_calls() const;
  std::size_t open_descriptors() const { return events_.size(); }
  std::size_t locked_bytes() const;
  // The size of each ring that was ever mapped, without its control page.
  const std::vector<std::size_t>& ring_sizes() const { return ring_sizes_; }

  int open(const abi::EventAttr& attr, pid_t pid, int cpu, int group_fd) override;
  void close(int fd) override;
  int control(int fd, Control control) override;
  int set_output(int fd, int ring_fd) override;
  int event_id(int fd, std::uint64_t& id) override;
  int read(int fd, std::span<std::uint64_t> words) override;
  Mapping map(int fd, std::size_t size, std::uint64_t offset) override;
  void unmap(std::span<std::byte> bytes) override;
  int poll(std::span<pollfd> fds, int timeout_ms) override;

 private:
  FakeEvent* find(int fd);
  void enable(FakeEvent& event);
  void exec_program();
  FakeCount count_of(const FakeEvent& event) const;
  int check_mapping(const FakeEvent& event, std::size_t size, std::uint64_t offset) const;

  FakeMachine machine_;
  FakeEvents events_;
  std::vector<OpenCall> calls_;
  std::vector<bool> was_enabled_;  // by call
  std::map<std::pair<std::uint32_t, std::uint64_t>, FakeCount> counts_;
  std::map<std::byte*, std::pair<std::size_t, std::shared_ptr<FakeRing>>> mappings_;
  std::vector<std::size_t> ring_sizes_;
  std::deque<std::vector<FakeAccess>> bursts_;
  ProgramRun program_;
};

}  // namespace memprof::test
