#include "exports/export_fixture.h"

#include <random>

#include <fmt/format.h>

#include "memprof/access/profile.h"
#include "types/fixture.h"

namespace memprof::test {
namespace {

constexpr std::uint64_t kJitCode = 0x100'0000;
constexpr std::uint64_t kFunctionBytes = 0x100;

}  // namespace

std::uint64_t total_amount(const std::string& path) {
  std::uint64_t amount = 0;
  access::Profile(path).for_each_batch(1, [&](unsigned /*worker*/, access::Batch batch) {
    for (const access::Access& access : batch) {
      amount += access.amount;
    }
  });
  return amount;
}

Exporting::Exporting() : next_function_(kJitCode) {
  for (perfdata::Event& event : builder.events) {
    event.attr.sample_type |= abi::kSampleCallchain;
  }
  builder.comm(1, {kPid, kPid, "app"});
  builder.mmap(1, {.pid = kPid,
                   .start = kJitCode,
                   .length = kJitCode,
                   .prot = abi::kProtExecute,
                   .path = "//anon"});
  map_data(kIndex, "/data/index");
  map_data(kLog, "/data/log");
}

std::uint64_t Exporting::function(std::string_view name) {
  jit_map_ += fmt::format("{:x} {:x} {}\n", next_function_, kFunctionBytes, name);
  next_function_ += kFunctionBytes;
  return next_function_ - kFunctionBytes / 2;
}

void Exporting::map_data(std::uint64_t start, const std::string& path) {
  builder.mmap(
      1, {.pid = kPid, .start = start, .length = kFileBytes, .prot = abi::kProtRead, .path = path});
}

void Exporting::map_program(const TypedProgram& program, const std::string& path) {
  const symbols::ElfFile& image = *program.binary().image();
  for (const symbols::Segment& segment : image.segments()) {
    builder.mmap(1, {.pid = kPid,
                     .start = kLoadedAt + segment.address,
                     .length = segment.memory_size,
                     .file_offset = segment.file_offset,
                     .build_id = image.build_id(),
                     .prot = segment.executable ? abi::kProtExecute : abi::kProtRead,
                     .path = path});
  }
}

void Exporting::add_called(abi::Sample sample, const std::vector<std::uint64_t>& callers,
                           int copies, std::size_t event) {
  std::vector<std::uint64_t> chain{abi::kContextUser, sample.ip};
  chain.insert(chain.end(), callers.begin(), callers.end());
  sample.callchain = std::as_bytes(std::span(chain));
  add(sample, copies, event);
}

void Exporting::add_small_program() {
  const std::uint64_t main = function("main");
  const std::uint64_t walk = function("walk");
  const std::uint64_t find = function("find");
  builder.comm(1, {kPid, kPid + 1, "helper"});
  add_called({.ip = find, .time = kSecond, .addr = kIndex, .weight = 300, .data_src = kLoadFromRam},
             {walk, main}, 2);
  add_called({.ip = find + 4,
              .time = 3 * kSecond,
              .addr = kIndex + 4096,
              .weight = 600,
              .data_src = kLoadFromRam},
             {walk, main});
  add_called({.ip = walk,
              .tid = kPid + 1,
              .time = 2 * kSecond,
              .addr = kLog,
              .weight = 30,
              .data_src = kLoadFromL1},
             {main}, 4);
  add_called({.ip = main, .time = 2 * kSecond, .addr = kLog + 8, .data_src = kStoreToL1}, {}, 4, 1);
}

void Exporting::add_hostile_names() {
  builder.settings.target = builder.events[0].name = kHostileNames[0];
  std::uint32_t tid = kPid;
  for (const std::string_view name : kHostileNames) {
    const std::uint64_t data = kLog + ++tid * kFileBytes;
    builder.comm(1, {kPid, tid, std::string(name)});
    map_data(data, std::string(name));
    const std::uint64_t code = function(name);
    add_called({.ip = code,
                .tid = tid,
                .time = tid * kSecond,
                .addr = data,
                .weight = 50,
                .data_src = kLoadFromL2},
               {code});
  }
}

void Exporting::add_random_samples(int count, std::size_t event) {
  std::mt19937_64 random(1);
  std::vector<std::uint64_t>& code = random_code_;
  while (code.size() < 40) {
    code.push_back(function(fmt::format("f{}", code.size())));
  }
  constexpr auto kSources = std::to_array({kLoadFromL1, kLoadFromL3, kLoadFromRam});
  for (int sample = 0; sample < count; ++sample) {
    std::vector<std::uint64_t> callers(random() % 3);
    for (std::uint64_t& caller : callers) {
      caller = code[random() % 4];
    }
    add_called({.ip = code[random() % code.size()],
                .tid = kPid + static_cast<std::uint32_t>(random() % 2),
                .time = kSecond + random() % kSecond,
                .addr = (random() % 2 == 0 ? kIndex : kLog) + random() % kFileBytes,
                .period = 1 + random() % 5000,
                .weight = 1 + random() % 900,
                .data_src = kSources.at(random() % kSources.size())},
               callers, 1, event);
  }
}

void Exporting::use_probe_backend() {
  builder.settings.backend = "probe";
  builder.events[0].name = "probe-accesses";
  builder.events[1].name = "probe-ticks";
  for (perfdata::Event& event : builder.events) {
    event.attr.type = abi::kTypeSoftware;
    event.attr.config = abi::kSoftwareTaskClock;
    event.attr.config1 = 0;
  }
}

void Exporting::use_timer_backend() {
  use_probe_backend();
  builder.settings.backend = "timer";
  builder.events.resize(1);
  builder.events[0].name = "task-clock";
}

void Exporting::add_waiting_program() {
  constexpr std::uint64_t kSlowLatency = 60'000;  // so that every tick after such a load is wait
  constexpr std::uint64_t kTickNs = 1'000'000;
  constexpr std::uint64_t kUnknownLoad = abi::DataSource{.op = abi::kOpLoad}.pack();
  use_probe_backend();
  const std::uint64_t main = function("main");
  const std::uint64_t chase = function("chase");
  const std::uint64_t scan = function("scan");
  add_called({.ip = chase,
              .time = kSecond,
              .addr = kIndex,
              .weight = kSlowLatency,
              .data_src = kLoadFromRam},
             {main});
  add_called({.ip = chase, .time = kSecond, .period = kTickNs, .data_src = kUnknownLoad}, {main}, 3,
             1);
  add_called({.ip = scan,
              .time = 2 * kSecond,
              .addr = kLog,
              .weight = kSlowLatency,
              .data_src = kLoadFromL3},
             {main}, 8);
  add_called({.ip = scan,
              .time = 2 * kSecond,
              .addr = kLog + 64,
              .period = kTickNs,
              .data_src = kUnknownLoad},
             {main}, 1, 1);
  add_called({.ip = function("divide"),
              .time = 3 * kSecond,
              .period = kTickNs,
              .data_src = abi::DataSource().pack()},
             {main}, 4, 1);
}

void Exporting::add_compiled_program(const std::string& name) {
  std::string source =
      "struct Entry { long key, value; } table[64] = {{1, 1}};\n"
      "void walk(void) {\n"
      "\t__asm__ volatile(\"nop\");  // the first step\n";
  for (const std::string_view text : kHostileNames) {
    source += fmt::format("  __asm__ volatile(\"nop\");  // {}\n", text);
  }
  source += std::string(20, '\n') + "  __asm__ volatile(\"nop\");  // the last step\n}\n";
  source += std::string(20, '\n') + "int main(void) { return 0; }  // never sampled\n";
  const std::string path = folder / "app";
  const Outcome built = run_program({"cc", "-g", "-O0", "-w", "-fPIE", "-pie", "-o", path, "-x",
                                     "c", folder.write("private/" + name, source)});
  ASSERT_EQ(built.status, 0) << built.err;
  const auto program = TypedProgram::open(path);
  ASSERT_TRUE(program);
  map_program(*program, path);

  // All of the wait for `key` is on the lines before the gap. That for `value` is on every line.
  const std::uint64_t table = kLoadedAt + program->address_of("table");
  const auto instructions = program->instructions(program->address_of("walk"));
  for (std::size_t index = 0; index < instructions.size(); ++index) {
    const std::uint64_t ip = kLoadedAt + instructions[index].first;
    if (index < kHostileNames.size() + 1) {
      add({.ip = ip, .addr = table, .weight = 9000 + index, .data_src = kLoadFromRam}, 3);
    }
    add({.ip = ip, .addr = table + 8, .weight = 10 + index, .data_src = kLoadFromL2});
    add({.ip = ip, .weight = 5, .data_src = kLoadFromL1});
  }
}

Outcome Exporting::report(const std::string& options) {
  folder.write(fmt::format("tmp/perf-{}.map", kPid), jit_map_);
  return run("report", options + " --symfs " + folder.path().string());
}

std::string Exporting::output(const std::string& options) {
  const Outcome outcome = report(options);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

}  // namespace memprof::test
