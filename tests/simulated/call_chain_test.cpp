// Call chains that the kernel unwound some time after the sampled instruction.

#include "memprof/abi/record.h"
#include "memprof/base/text.h"
#include "memprof/decode/effect.h"
#include "memprof/decode/instruction.h"
#include "memprof/symbols/binary.h"
#include "simulation.h"
#include "support/host_checks.h"
#include "support/memprof.h"
#include "support/recording_builder.h"

namespace memprof::test {
namespace {

// Where in its file a function of late_calls goes on after its last call, or else where it starts.
std::uint64_t end_of(std::string_view function) {
  static const symbols::Binary program(
      symbols::BinaryFiles{symbols::ElfFile::open(program_path("late_calls")).value()});
  const symbols::ElfFile& image = *program.image();
  const auto set = decode::instruction_set_of(image.is_64_bit(), image.machine());
  for (std::uint32_t index = 0; index < program.functions().size(); ++index) {
    if (const symbols::Symbol symbol = program.functions()[index]; symbol.name == function) {
      std::uint64_t found = symbol.start;
      for (std::uint64_t at = symbol.start; set && at < symbol.start + symbol.size;) {
        const auto effect = decode::decode_effect(*set, image.read(at, 16), at).value();
        at += effect.length;
        found = effect.control == decode::Control::kCall ? at : found;
      }
      return found - image.address_at_offset(0).value();
    }
  }
  throw std::runtime_error("no such function");
}

// Folded, without the thread's name, or the mark that says that something called main.
std::string stacks_in(Simulation& machine) {
  const std::string folded =
      machine
          .run({"report", "-i", machine.file(), "--symfs=/", "--format=folded", "--weight=samples"})
          .out;
  std::string stacks;
  for (const std::string_view line : split(folded, '\n')) {
    const std::size_t main = line.find(";main;");
    stacks.append(line.substr((main != std::string::npos ? main : line.find(';')) + 1))
        .append("\n");
  }
  return stacks;
}

class LateChain : public testing::TestWithParam<const char*> {
 protected:
  // The sample is in `function`, and the interrupt finds the thread in `stack`.
  static std::string recorded(std::string_view function, const std::vector<std::string_view>& stack,
                              bool enters_kernel = false) {
    FakeAccess access{.code_offset = end_of(function) + 4, .enters_kernel = enters_kernel};
    for (const std::string_view frame : stack) {
      access.stack_at_interrupt.push_back(end_of(frame));
    }
    Simulation machine(GetParam());
    machine.kernel().machine().program_path = program_path("late_calls");
    machine.record({"-g"}, {access});
    return stacks_in(machine);
  }
};

TEST_P(LateChain, KeepsTheTrueCaller) {
  const std::string truth = "main;caller;sampled 1\n";
  EXPECT_EQ(recorded("sampled", {"sampled", "caller", "main"}), truth);
  EXPECT_EQ(recorded("sampled", {"caller", "main"}), truth);
  EXPECT_EQ(recorded("sampled", {"helper", "sampled", "caller", "main"}), truth);
  EXPECT_EQ(recorded("sampled", {"sibling", "caller", "main"}), truth);
  // A callee that has made no frame yet hides the sampled function.
  EXPECT_EQ(recorded("sampled", {"helper", "caller", "main"}), truth);
}

TEST_P(LateChain, FindsACallerThatUsesAPointer) {
  const std::string truth = "main;dispatch;by_pointer 1\n";
  EXPECT_EQ(recorded("by_pointer", {"dispatch", "main"}), truth);
  EXPECT_EQ(recorded("by_pointer", {"sibling", "dispatch", "main"}), truth);
}

TEST_P(LateChain, FindsACallerThroughATailCall) {
  EXPECT_EQ(recorded("wrapped", {"sibling", "through_wrapper", "main"}),
            "main;through_wrapper;wrapped 1\n");
}

TEST_P(LateChain, InventsNoCall) {
  EXPECT_EQ(recorded("helper", {"sibling", "through_wrapper", "main"}), "[stack cut];helper 1\n");
}

TEST_P(LateChain, MarksWhereAFunctionWithNoFrameHidesItsCaller) {
  EXPECT_EQ(recorded("frameless", {"frameless", "sampled", "caller", "main"}),
            "main;caller;sampled;[frames missing];frameless 1\n");
}

TEST_P(LateChain, HasNoKernelFramesUnderAUserSample) {
  EXPECT_EQ(recorded("sampled", {"sampled", "caller", "main"}, true), "main;caller;sampled 1\n");
  EXPECT_EQ(recorded("sampled", {"caller", "main"}, true), "main;caller;sampled 1\n");
}

TEST_P(LateChain, IsUnwoundFromACopyOfTheStackThatTheFileDoesNotKeep) {
  SKIP_IF(!kHasProbe, kArchitecture) << "the stack is x86-64's";
  constexpr std::uint64_t kSecret = 0x5454545454545454;
  Simulation machine(GetParam());
  machine.kernel().machine().program_path = program_path("late_calls");
  machine.record({"-g"}, {{.code_offset = end_of("frameless"),
                           .stack_at_interrupt = {end_of("frameless")},
                           .stack_words = {kFakeCodeStart + end_of("helper"), 0,
                                           kFakeCodeStart + end_of("sampled"), kSecret}}});
  // A described machine has no binaries for the recorder, so it follows the frame pointer.
  EXPECT_EQ(stacks_in(machine), "[stack cut];sampled;[frames missing];frameless 1\n");
  EXPECT_THAT(read_file(machine.file()), testing::Not(HasSubstr("TTTTTTTT")));
}

INSTANTIATE_TEST_SUITE_P(Backends, LateChain, testing::Values("sapphire-rapids", "zen4"));

class BuiltChain : public testing::Test {
 protected:
  static constexpr std::uint64_t kInKernel = 0xffffffff81000100;

  BuiltChain() {
    builder.events.resize(1);
    builder.events[0].attr.sample_type |= abi::kSampleCallchain;
    builder.mmap(1, {.pid = 1,
                     .start = kFakeCodeStart,
                     .length = 1 << 20,
                     .prot = abi::kProtExecute,
                     .path = program_path("late_calls")});
  }

  static std::uint64_t in(std::string_view function) { return kFakeCodeStart + end_of(function); }

  void add(std::uint32_t tid, std::uint64_t ip, const std::vector<std::uint64_t>& chain) {
    builder.sample({.ip = ip,
                    .pid = 1,
                    .tid = tid,
                    .time = 2,
                    .callchain = std::as_bytes(std::span(chain)),
                    .data_src = kLoadFromRam},
                   0, ip == kInKernel ? abi::CpuMode::kKernel : abi::CpuMode::kUser);
  }

  void add_deferred(std::uint32_t tid, std::uint64_t cookie,
                    const std::vector<std::uint64_t>& frames) {
    abi::encode_record(builder.records, abi::RecordType{22}, 2, [&] {
      builder.records.put(std::array<std::uint64_t, 2>{cookie, frames.size()});
      builder.records.append(std::as_bytes(std::span(frames)));
      abi::SampleLayout(builder.events[0].attr).encode_trailer(builder.records, {1, tid, 3, 1, 0});
    });
  }

  std::string stacks() {
    Simulation machine("skylake");
    builder.write(machine.file());
    return stacks_in(machine);
  }

  RecordingBuilder builder;
};

TEST_F(BuiltChain, OfAKernelSampleMayStartInUserCode) {
  add(1, kInKernel, {abi::kContextUser, in("caller"), in("main")});
  EXPECT_THAT(stacks(), testing::StartsWith("main;caller;"));
}

TEST_F(BuiltChain, IsJoinedWithItsDeferredPart) {
  constexpr std::uint64_t kDeferred = -std::uint64_t{640};
  add(1, kInKernel, {abi::kContextKernel, kInKernel, kDeferred, 7});
  add(1, kInKernel, {abi::kContextKernel, kInKernel, kDeferred, 7});
  add(2, in("by_pointer"), {kDeferred, 7});
  add(1, in("helper"), {kDeferred, in("main")});  // its record is lost, and a cookie is no frame
  add_deferred(2, 7, {in("by_pointer"), in("dispatch"), in("main")});
  add_deferred(1, 7, {in("sampled"), in("caller"), in("main")});
  const std::string found = stacks();
  EXPECT_THAT(found, testing::ContainsRegex("(^|\n)main;caller;sampled;[^;\n]*kernel[^;\n]* 2\n"));
  EXPECT_THAT(found, HasSubstr("main;dispatch;by_pointer 1\n"));
  EXPECT_THAT(found, testing::ContainsRegex("(^|\n)helper 1\n"));
}

}  // namespace
}  // namespace memprof::test
