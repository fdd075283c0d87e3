#include "c2c/scenario.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "memprof/base/descriptor.h"
#include "memprof/base/text.h"
#include "memprof/decode/spe_metadata.h"
#include "support/spe_packets.h"

namespace memprof::test {
namespace {

constexpr std::uint32_t kScenarioCpus = 64;

std::uint32_t pid_of(std::uint32_t tid) { return tid / 100 * 100; }
std::uint16_t latency_of(Op op) { return op == Op::kStore ? 0 : op == Op::kLoad ? 40 : 200; }

// As the kernel's drivers write them, for Skylake and Zen 4.
std::uint64_t source_of(Op op, bool is_ibs) {
  if (op == Op::kStore || op == Op::kLoad) {
    return op == Op::kStore ? kStoreToL1 : kLoadFromL2;
  }
  abi::DataSource source{.op = abi::kOpLoad,
                         .lvl = abi::kLvlHit | abi::kLvlL3,
                         .snoop = abi::kSnoopHitModified,
                         .lock = op == Op::kLockedLoad ? abi::kLockLocked : std::uint8_t{0},
                         .lvl_num = abi::kLvlNumL3};
  if (op == Op::kRemoteLoad) {
    source.lvl = abi::kLvlHit | (is_ibs ? abi::kLvlRemoteCache2 : 0);
    source.remote = true;
    source.hops = is_ibs ? 2 : 0;
  }
  return source.pack();
}

}  // namespace

Scenario::Scenario(Hardware hardware, unsigned seed) : hardware_(hardware), random_(seed) {
  builder.features.cpu_count = builder.features.online_cpu_count = kScenarioCpus;
  builder.features.cpu_places.clear();
  builder.features.nodes = {{.cpus = *parse_cpu_list("0-63")}};
  if (hardware == Hardware::kIbs) {
    builder.events = {memory_event("ibs_op//", 0, 1)};
    builder.settings.backend = "amd-ibs";
    builder.features.cpu_id = "AuthenticAMD,25,17,1";
  } else if (hardware == Hardware::kSpe) {
    builder.events = {memory_event("arm_spe_0/ts_enable=1/", 1, 1)};
    builder.settings.backend = "arm-spe";
    builder.features.architecture = "aarch64";
    builder.features.cpu_id = "0x00000000410fd0c0";
    abi::encode_time_conversion(builder.records, {.mult = 1});
    abi::encode_auxtrace_info(builder.records, decode::spe_auxtrace_info(8, true));
  }
}

void Scenario::add(const Step& step) {
  now += 1 + random_() % (2 * mean_gap);
  const auto [entry, is_new] = cpus_.try_emplace(step.tid, cpus_.size() % kScenarioCpus);
  if (is_new) {
    builder.comm(0, {.pid = pid_of(step.tid), .tid = step.tid, .name = "worker"});
  }
  const std::uint32_t cpu = on_one_cpu ? 0 : entry->second;
  if (hardware_ == Hardware::kSpe) {
    add_to_trace(step, cpu);
    return;
  }
  builder.sample({.ip = step.ip,
                  .pid = pid_of(step.tid),
                  .tid = step.tid,
                  .time = now,
                  .addr = step.address,
                  .cpu = cpu,
                  .period = 1000,
                  .weight = latency_of(step.op),
                  .data_src = source_of(step.op, hardware_ == Hardware::kIbs)},
                 hardware_ == Hardware::kPebs && step.op == Op::kStore ? 1 : 0);
}

void Scenario::add_to_trace(const Step& step, std::uint32_t cpu) {
  const bool stores = step.op == Op::kStore || step.op == Op::kLockedLoad;
  const std::uint8_t source = step.op == Op::kLoad         ? kSpeFromL2
                              : step.op == Op::kRemoteLoad ? kSpeFromRemote
                                                           : kSpeFromPeerCore;
  append_spe_record(traces_[cpu], {.operation = stores ? SpeOperation::kStore : SpeOperation::kLoad,
                                   .pc = step.ip,
                                   .address = step.address,
                                   .latency = latency_of(step.op),
                                   .source = stores ? std::nullopt : std::optional(source),
                                   .context_id = step.tid,
                                   .timestamp = now});
}

void Scenario::mix(int samples, const std::vector<Step>& steps) {
  for (int sample = 0; sample < samples; ++sample) {
    add(steps[random_() % steps.size()]);
  }
}

void Scenario::add_ticks_event() {
  builder.events.push_back(memory_event("clock-ticks", abi::kSoftwareTaskClock, 9));
  builder.events.back().attr.type = abi::kTypeSoftware;
}

void Scenario::tick(const Step& step, std::uint8_t op) {
  builder.sample({.ip = step.ip,
                  .pid = pid_of(step.tid),
                  .tid = step.tid,
                  .time = now,
                  .addr = step.address,
                  .cpu = step.tid % kScenarioCpus,
                  .period = 1'000'000,
                  .data_src = abi::DataSource{.op = op}.pack()},
                 builder.events.size() - 1);
}

void Scenario::map(std::uint32_t pid, abi::MmapRecord mapping) {
  mapping.pid = mapping.tid = pid;
  builder.mmap(++now, mapping);
}

std::uint32_t Scenario::allocate(std::uint64_t start, std::uint64_t size, std::uint64_t site) {
  return builder.allocation({.pid = kPid, .start = start, .size = size, .from = ++now}, {site});
}

void Scenario::release(std::uint32_t object) { builder.heap.objects.at(object).until = ++now; }

std::string Scenario::write() {
  std::string path = folder_ / "perf.data";
  if (hardware_ != Hardware::kSpe) {
    return builder.write(path);
  }
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  perfdata::Writer writer(file.get(), path, {}, builder.events, builder.features, builder.settings);
  writer.write_records(builder.records.bytes());
  for (const auto& [cpu, trace] : traces_) {
    writer.write_trace({.buffer = cpu, .tid = abi::kAbsent, .cpu = cpu}, trace.bytes());
  }
  writer.write_heap(builder.heap);
  writer.finish();
  return path;
}

Outcome Scenario::run(std::string_view options) {
  std::vector<std::string> arguments{"c2c", "-i", write()};
  for (const std::string_view word : split(options, ' ')) {
    arguments.emplace_back(word);
  }
  return run_here(arguments);
}

nlohmann::json Scenario::json(std::string_view options) {
  const Outcome outcome = run(std::string(options) + " --format json");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return nlohmann::json::parse(outcome.out);
}

Rows Scenario::lines(std::string_view members, std::string_view options) {
  return members_of(json(options).at("lines"), members);
}

Rows Scenario::offsets(std::string_view members, std::string_view options) {
  return members_of(json(options).at("lines").at(0).at("offsets"), members);
}

}  // namespace memprof::test
