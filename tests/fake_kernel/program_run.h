#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>

#include "fake_kernel/fake_event.h"
#include "fake_kernel/fake_machine.h"
#include "fake_kernel/hardware_samples.h"
#include "memprof/abi/sample.h"

namespace memprof::test {

inline constexpr const char* kFakeProgramName = "fake-program";
inline constexpr const char* kFakeProgramPath = "/nonexistent/fake-program";
inline constexpr const char* kFakeDataPath = "/nonexistent/fake-data";

// The records that the kernel writes while one made-up process runs. It is the task that the
// events were opened for, if they were opened for one.
class ProgramRun {
 public:
  // Both must outlive the run.
  ProgramRun(const FakeMachine& machine, FakeEvents& events) : machine_(machine), events_(events) {}

  // How the machine's counter relates to the time in records.
  static void publish_clock(abi::ControlPage& page);

  bool started() const { return pid_ != 0; }
  // Execs and maps its code and data, all on CPU 0.
  void start();
  void run(std::span<const FakeAccess> accesses);

 private:
  using Encode = std::function<void(ByteBuffer&, const abi::SampleLayout&, const abi::SampleId&)>;
  struct Place {
    std::uint32_t cpu = 0;
    std::uint32_t tid = 0;
  };

  bool watches(const FakeEvent& event, Place place) const;
  void emit(FakeEvent& event, Place place, const Encode& encode) const;
  // To each watching event whose attribute `wants` the record.
  void broadcast(Place place, bool (*wants)(const abi::EventAttr&), const Encode& encode);
  void start_thread(Place place);
  void switch_to(Place place);
  void write_sample(FakeEvent& event, const FakeAccess& access, Place place);
  void write_trace(FakeEvent& event, const FakeAccess& access, Place place);
  void report_trace(FakeEvent& event, std::uint64_t flags);

  const FakeMachine& machine_;
  FakeEvents& events_;
  std::uint32_t pid_ = 0;
  std::uint64_t now_ns_ = 0;
  std::set<std::uint32_t> threads_;
  std::set<std::uint32_t> old_threads_;  // there before the events were, and so inherit none
  std::map<std::uint32_t, std::uint32_t> tid_by_cpu_;
};

}  // namespace memprof::test
