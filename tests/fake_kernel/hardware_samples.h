#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fake_kernel/driver_sources.h"
#include "fake_kernel/fake_event.h"
#include "fake_kernel/fake_machine.h"
#include "memprof/abi/sample.h"
#include "memprof/base/bytes.h"

// What each kind of hardware, with its driver, makes of one operation.
namespace memprof::test {

enum class FakeOp : std::uint8_t { kLoad, kStore, kBranch };
enum class FakeLevel : std::uint8_t { kL1, kL2, kL3, kRam };

inline constexpr std::uint64_t kFakeCodeStart = 0x400000;
inline constexpr std::uint64_t kFakeKernelStart = 0xffffffff81000000;
inline constexpr std::uint64_t kFakeDataStart = 0x7f0000000000;
inline constexpr std::uint64_t kFakePhysicalStart = 0x80000000;

// One moment, by two of the host's real clocks.
struct RealMoment {
  std::uint64_t monotonic_raw_ns = 0;
  std::uint64_t counter = 0;
};

// A stretch of time in which an access is made over and over, among operations of other kinds.
struct FakeLoop {
  double duration_ns = 0;
  double accesses_per_second = 0;
  double other_operations_per_second = 0;
};

struct FakeAccess {
  FakeOp op = FakeOp::kLoad;
  FakeLevel level = FakeLevel::kL1;
  std::uint16_t latency = 100;
  std::uint32_t cpu = 0;
  std::uint32_t thread = 0;  // its id is the process's plus this
  bool in_kernel = false;
  std::uint64_t address = kFakeDataStart + 0x40;
  std::optional<RealMoment> when;  // for an access of a real program
  // How often a clock ticks just after it. Unless set, once if no hardware samples, and else never.
  std::optional<unsigned> ticks;
  std::uint64_t code_offset = 0x100;
  std::optional<std::size_t> source;   // a row of the driver's table, in place of `level`
  std::uint16_t wait_for_address = 9;  // cycles before `latency` starts, which SPE counts too
  // Hardware then samples it as its counters overflow, and not once.
  std::optional<FakeLoop> loop;
  // Where the thread has got to when a late interrupt unwinds it: offsets in the code, innermost
  // first. By default it is a few instructions on.
  std::vector<std::uint64_t> stack_at_interrupt;
  // What the kernel copies from x86-64's stack pointer, if asked. The frame pointer is at the
  // second.
  std::vector<std::uint64_t> stack_words;
  bool enters_kernel = false;  // before that interrupt

  std::uint64_t ip() const { return (in_kernel ? kFakeKernelStart : kFakeCodeStart) + code_offset; }
  std::uint64_t physical_address() const { return address - kFakeDataStart + kFakePhysicalStart; }
};

// Of loads on that PMU.
SourceTable source_table_of(const FakeMachine& machine, const pmu::Pmu& pmu);

// The memory fields of the sample that `event` takes. Nothing if it does not sample this access.
std::optional<abi::Sample> sample_of(const FakeMachine& machine, const FakeEvent& event,
                                     const FakeAccess& access);

bool spe_filters_pass(const abi::EventAttr& attr, const FakeAccess& access);
// A Neoverse core's record. `tid` is for the context packet, where the kernel allows one.
ByteBuffer spe_record_of(const abi::EventAttr& attr, const FakeAccess& access,
                         std::optional<std::uint32_t> tid, std::uint64_t ticks);

}  // namespace memprof::test
