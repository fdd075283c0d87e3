#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "report/report_fixture.h"

namespace memprof::test {

enum class Hardware : std::uint8_t { kPebs, kIbs, kSpe };

enum class Op : std::uint8_t {
  kLoad,
  kSnoopedLoad,  // HITM, or on SPE from a peer
  kRemoteLoad,   // the same, from another socket
  kLockedLoad,   // snooped too. SPE shows it as a store
  kStore,
};

struct Step {
  std::uint32_t tid = 0;
  std::uint64_t address = 0;
  Op op = Op::kLoad;
  std::uint64_t ip = 0x1000;
};

// Constructs a hardware recording of threads at work, and runs `memprof c2c` on it.
class Scenario {
 public:
  static constexpr std::uint32_t kPid = 100;  // of the threads 100 to 199; 200 has those to 299
  static constexpr std::uint64_t kLine = 0x7000'0000;

  explicit Scenario(Hardware hardware = Hardware::kPebs, unsigned seed = 1);

  // One sample, a random moment after the last.
  void add(const Step& step);
  // So many samples, each of a step drawn at random.
  void mix(int samples, const std::vector<Step>& steps);
  // Hardware recordings get the event that `tick` needs.
  void add_ticks_event();
  // A millisecond of CPU time at this moment, of the last event. Its address may be zero.
  void tick(const Step& step, std::uint8_t op = abi::kOpLoad);
  void map(std::uint32_t pid, abi::MmapRecord mapping);
  // It lives from now until release().
  std::uint32_t allocate(std::uint64_t start, std::uint64_t size, std::uint64_t site);
  void release(std::uint32_t object);

  std::string write();
  // `options` are apart by spaces.
  Outcome run(std::string_view options = "");
  nlohmann::json json(std::string_view options = "");
  Rows lines(std::string_view members, std::string_view options = "");
  Rows verdicts(std::string_view options = "") { return lines("verdict", options); }
  // Of the worst line.
  Rows offsets(std::string_view members, std::string_view options = "");

  RecordingBuilder builder;
  std::uint64_t now = 1'000'000'000;
  std::uint64_t mean_gap = 100'000;
  bool on_one_cpu = false;  // otherwise each thread has its own

 private:
  void add_to_trace(const Step& step, std::uint32_t cpu);

  Hardware hardware_;
  std::mt19937 random_;
  std::map<std::uint32_t, std::uint32_t> cpus_;  // by thread
  std::map<std::uint32_t, ByteBuffer> traces_;   // by CPU
  TempDir folder_;
};

}  // namespace memprof::test
