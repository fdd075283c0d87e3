#include <fcntl.h>
#include <sys/stat.h>

#include <ranges>
#include <sstream>

#include "heap/expectations.h"
#include "memprof/access/profile.h"
#include "memprof/base/descriptor.h"
#include "memprof/base/text.h"
#include "memprof/cli/command.h"
#include "memprof/heap/object_index.h"
#include "simulation.h"
#include "support/host_checks.h"

// A real program with the real agent, sampled by made-up hardware.
namespace memprof::test {
namespace {

class HeapNames : public testing::TestWithParam<const char*> {
 protected:
  // Once the program has allocated, released and reused its blocks, the kernel delivers a sample
  // for each moment: the newest first, and each in a round of its own.
  void deliver_late() {
    const std::string output = read_file(folder_ / "output");
    FakeKernel& kernel = machine_.kernel();
    if (!output.ends_with("\n\n")) {
      kernel.on_program_end = [this] { deliver_late(); };
      return;
    }
    expected_ = read_expectations(output);
    for (const Expectation& next : std::views::reverse(expected_)) {
      kernel.queue_burst(repeated(1 + next.size % 3, {.cpu = next.size == 196 ? 1U : 0U,
                                                      .address = next.last_byte(),
                                                      .when = {{next.time, next.counter}}}));
    }
    kernel.on_program_end = [this] { write_all(fifo_.get(), bytes_of('\n'), "the FIFO"); };
  }

  void record() {
    const std::string fifo = folder_ / "program-end";
    ::mkfifo(fifo.c_str(), 0600);
    fifo_ = Descriptor(::open(fifo.c_str(), O_RDWR | O_CLOEXEC));
    const Descriptor output(::creat((folder_ / "output").c_str(), 0600));
    machine_.kernel().on_program_end = [this] { deliver_late(); };
    std::ostringstream messages;
    cli::Context context{.kernel = machine_.kernel(),
                         .out = messages,
                         .err = messages,
                         .machine = machine_.tree.paths(),
                         .agent_path = agent_for_tests()};
    ASSERT_EQ(cli::run_memprof({"record", "-o", machine_.file(), "--", "sh", "-c",
                                R"(exec "$0" reuse "$1" >"$2")",
                                heap_program_path("allocations_O2"), fifo, folder_ / "output"},
                               context),
              0)
        << messages.str();
  }

  Simulation machine_{GetParam()};     // NOLINT(readability-identifier-naming)
  std::vector<Expectation> expected_;  // NOLINT(readability-identifier-naming)

 private:
  TempDir folder_;
  Descriptor fifo_;
};

TEST_P(HeapNames, AreThoseOfTheSamplesTimeThoughSamplesComeLate) {
  SKIP_WITHOUT_AGENT();
  record();
  ASSERT_EQ(expected_.size(), 5);
  ASSERT_EQ(expected_[1].start, expected_[3].start) << "the block was not reused";

  access::Profile profile(machine_.file());
  profile.gather_history(1);
  const heap::ObjectIndex index(profile.history().notes.heap);
  std::map<std::uint64_t, int> samples_by_size;
  profile.for_each_batch(1, [&](unsigned, std::span<access::Access> batch) {
    for (const access::Access& sample : batch) {
      const std::uint32_t found = index.find(sample.pid, sample.addr, sample.clock).index;
      ++samples_by_size[found == timeline::kNone ? 0 : index.objects()[found].size];
    }
  });
  EXPECT_EQ(samples_by_size, (std::map<std::uint64_t, int>{{333, 1}, {200, 3}, {196, 2}, {0, 2}}));
  // The made-up kernel reports none of the real program's code, so the site has no name.
  EXPECT_THAT(machine_.counts("object"),
              testing::Contains(testing::Pair(HasSubstr("allocated"), 6)));
}

INSTANTIATE_TEST_SUITE_P(Hardware, HeapNames,
                         testing::Values("skylake", "sapphire-rapids", "zen4", "neoverse-n1"));

}  // namespace
}  // namespace memprof::test
