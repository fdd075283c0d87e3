// write_seeds FOLDER: fills a folder under FOLDER with small valid inputs for each fuzzer.

#include <array>
#include <filesystem>
#include <fstream>
#include <string_view>

#include <fmt/format.h>

#include "code/jitdump_builder.h"
#include "memprof/abi/trace_records.h"
#include "memprof/decode/spe_metadata.h"
#include "memprof/runahead/levels.h"
#include "perfdata_inputs.h"
#include "report/mapped_program.h"
#include "support/recording_builder.h"
#include "support/spe_packets.h"

namespace memprof::fuzz {
namespace {

using std::filesystem::path;
using test::RecordingBuilder;

constexpr std::uint32_t kPid = 100;
constexpr std::uint32_t kThread = 101;
constexpr std::uint32_t kChild = 200;
constexpr std::uint32_t kSpePmuType = 9;
constexpr std::uint32_t kContendingTurns = 32;  // enough for a verdict
constexpr std::uint64_t kCode = 0x400000;
constexpr std::uint64_t kData = 0x7f0000000000;
constexpr std::uint64_t kLoadedAt = 0x550000000000;
constexpr std::uint64_t kThreadStack = 0x7f1000000000;
constexpr std::uint64_t kKernelCode = 0xffffffff81000000;

constexpr auto kEventLists = std::to_array<std::string_view>({
    "cycles:u,page-faults,r1cd:pp",
    "{cpu_core/mem-loads-aux/,cpu_core/mem-loads,ldlat=50/pp}:u",
    "cpu/event=0xd0,umask=0x81,cmask=2,inv,name='all loads'/kGHID",
    "mem-loads/ldlat=4,period=1000/P",
    "ibs_op/cnt_ctl=1,l3missonly,freq=99/",
    "arm_spe/load_filter=1,min_latency=30,config1=0x2/",
    "imx8_ddr0/axid-read,axi_id=0x8,axi_mask=0xf/,imx8mm_ddr.read_cycles",
    "mem_load_retired.l3_miss,ls_dispatch.ld_dispatch",
    "L1-dcache-load-misses,dTLB-stores:h",
});

void write_file(const path& file, Bytes bytes) {
  std::ofstream(file, std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

ByteBuffer spe_trace(std::uint8_t source) {
  ByteBuffer trace;
  test::append_spe_record(trace, {.pc = kCode,
                                  .address = kData,
                                  .physical_address = 0x8000000,
                                  .latency = 90,
                                  .source = source,
                                  .context_id = kPid,
                                  .timestamp = 50});
  test::append_spe_record(trace, {.operation = test::SpeOperation::kStore,
                                  .pc = kKernelCode,
                                  .address = kData + 64,
                                  .timestamp = 60});
  test::append_spe_record(trace, {.operation = test::SpeOperation::kBranch, .pc = kCode + 4});
  return trace;
}

void add_tasks(RecordingBuilder& builder) {
  const auto map = [&](std::uint64_t start, std::uint32_t prot, const char* file) {
    builder.mmap(2, {.pid = kPid, .start = start, .length = 0x2000, .prot = prot, .path = file});
  };
  builder.mmap(0, {.mode = abi::CpuMode::kKernel,
                   .pid = abi::kAbsent,
                   .start = kKernelCode,
                   .length = 0x1000000,
                   .path = "[kernel.kallsyms]_text"});
  builder.comm(1, {.pid = kPid, .tid = kPid, .name = "app", .exec = true});
  map(kCode, abi::kProtExecute, "/bin/app");
  map(kCode + 0x1000, abi::kProtWrite, "//anon");
  map(kData, abi::kProtWrite, "[heap]");
  builder.fork({.pid = kChild, .parent_pid = kPid, .tid = kChild, .parent_tid = kPid, .time = 12});
  builder.lost(13, 5);
}

void add_samples(RecordingBuilder& builder) {
  const std::array chain{abi::kContextKernel, kKernelCode, abi::kContextUser, kCode, kCode + 64};
  const std::array sources{test::kLoadFromL1, test::kLoadFromL3, test::kLoadFromRam,
                           test::kStoreToL1};
  for (std::uint32_t index = 0; index < sources.size(); ++index) {
    const bool in_kernel = index == 1;
    builder.sample({.ip = in_kernel ? kKernelCode : kCode + index,
                    .pid = index < 2 ? kPid : kChild,
                    .tid = index < 2 ? kPid : kChild,
                    .time = 10 + index,
                    .addr = index == 2 ? kCode + 0x1800 : kData + 64 * index,
                    .cpu = index % 2,
                    .period = 1000,
                    .callchain = std::as_bytes(std::span(chain)),
                    .weight = 40 * index,
                    .data_src = sources.at(index),
                    .phys_addr = 0x8000000},
                   index == 3 ? builder.events.size() - 1 : 0,
                   in_kernel ? abi::CpuMode::kKernel : abi::CpuMode::kUser);
  }
}

void describe_everything(RecordingBuilder& builder) {
  builder.features.command_line = {"memprof", "record"};
  builder.features.memory_block_size = 0x8000000;
  builder.features.nodes.back().memory_blocks = {1};
  builder.features.pmu_names = {{4, "cpu"}};
  builder.features.groups = {{.leader = 0, .size = 2}};
  builder.features.build_ids = {{"/bin/app", "0123456789abcdef0123456789abcdef01234567"}};
  builder.pages = {{.pid = kPid, .node = 1, .time = 10, .address = kData, .page_size = 4096}};
}

void sample_every_field(RecordingBuilder& builder) {
  builder.events.front().attr.sample_type = (abi::kSampleWeightStruct - 1);
  builder.events.front().attr.read_format = abi::kReadGroup | abi::kReadId;
}

void make_hybrid(RecordingBuilder& builder) {
  builder.events = {test::memory_event("cpu_core/mem-loads/P", 0x1cd, 1),
                    test::memory_event("cpu_atom/mem-loads/P", 0x5d0, 2)};
  builder.events.back().attr.type = 10;
  builder.features.pmu_names = {{4, "cpu_core"}, {10, "cpu_atom"}};
}

void make_timer(RecordingBuilder& builder) {
  builder.events = {test::memory_event("cpu-clock", abi::kSoftwareCpuClock, 1)};
  builder.events.front().attr.type = abi::kTypeSoftware;
  builder.settings.backend = "timer";
  builder.counts = {.filtered = 3, .no_address = {{"overwritten", 2}}};
}

void make_spe(RecordingBuilder& builder) {
  builder.events = {test::memory_event("arm_spe_0/load_filter=1/", 0, 1)};
  builder.events.front().attr.type = kSpePmuType;
  builder.features.cpu_id = "0x00000000410fd0c0";
  builder.settings.backend = "arm-spe";
  ByteBuffer& out = builder.records;
  abi::encode_auxtrace_info(out, decode::spe_auxtrace_info(kSpePmuType, true));
  abi::encode_time_conversion(out, {});
  abi::encode_record(out, abi::RecordType::kSwitchCpuWide, 0, [&] {
    out.put(std::array{kChild, kChild});
    abi::SampleLayout(builder.events.front().attr).encode_trailer(out, {kPid, kPid, 5, 1, 0});
  });
  const ByteBuffer trace = spe_trace(test::kSpeFromRam);
  abi::encode_record(out, abi::RecordType::kAuxtrace, 0,
                     [&] { out.put(abi::AuxtraceRecord{.size = trace.size()}); });
  out.append(trace.bytes());
}

void make_probe(RecordingBuilder& builder) {
  builder.events = {test::memory_event("probe-accesses", abi::kSoftwareTaskClock, 1),
                    test::memory_event("probe-ticks", abi::kSoftwareTaskClock, 2)};
  for (perfdata::Event& event : builder.events) {
    event.attr.type = abi::kTypeSoftware;
    event.attr.sample_type |= abi::kSampleCallchain;
  }
  builder.settings = {.backend = "probe",
                      .level_times = {{20, 20, 120, 150, 2000, 8, 70, 300, 2500}}};
  perfdata::encode_burst_counts(builder.records, {{{"complete", 15}, {"system_call", 4}}, 2, 1});
  perfdata::encode_level_times(builder.records, {24, 30, 130, 150, 2100, 9, 72, 310, 2500});
  const std::array<perfdata::StallEvidence, 2> stalls{
      {{kChild, kChild, 12, 0x1000, 0x9000, test::kLoadFromRam, 0, {0x1004, 0}, 300, 90, 1, 8, 7},
       {kChild, kChild, 12, 0x1008, 0x9040, test::kLoadFromL3, 0x1000, {0x1004, 0}, 40, 0, 9}}};
  perfdata::encode_stall_notes(builder.records, stalls);
  perfdata::BurstLines burst{kChild, kChild, 12};
  for (std::uint8_t line = 0; line < 8; ++line) {
    burst.lines.push_back({0x1000, 0x9000 + line * 136U, 0xff00ff, 136,
                           static_cast<std::uint16_t>(40 * line), 300, line,
                           static_cast<std::uint8_t>(1 + 6 * line)});
  }
  perfdata::encode_line_note(builder.records, burst);
  perfdata::encode_unsampled_process(builder.records, {kChild, 14, "static", "/bin/tool"});
  perfdata::encode_unsampled_process(builder.records, {kChild + 1, 15, "setuid", "/bin/su"});
  perfdata::encode_unsampled_process(builder.records, {kChild + 1, 16, "setuid", ""});
}

// Every kind of note about the heap, and about threads' memory.
void add_objects(RecordingBuilder& builder, test::TypedProgram& program) {
  const auto allocate = [&](const std::string& function, perfdata::HeapObject object) {
    std::vector<std::uint64_t> stack =
        program.allocating_stacks(program.address_of(function)).at(0);
    for (std::uint64_t& address : stack) {
      address += kLoadedAt;
    }
    return builder.allocation(object, stack);
  };
  allocate("grown", {.pid = kPid, .start = kData, .size = 640, .from = 10});
  const std::uint32_t freed = allocate("with_payload", {.pid = kPid,
                                                        .start = kData + 0x400,
                                                        .size = 160,
                                                        .from = 11,
                                                        .call = abi::HeapCall::kCalloc,
                                                        .element_size = 16});
  builder.heap.ends = {{.object = freed, .until = 100'000}};
  builder.heap.sizes = {{.stack = 0, .smallest = 64, .largest = 640}};
  builder.heap.summary.dropped_records = builder.heap.summary.agent_samples = 1;

  using Kind = perfdata::ThreadArea::Kind;
  builder.thread_areas = {
      {kPid, kThread, 20, Kind::kStack, kThreadStack, 0x1000},
      {kPid, kThread, 20, Kind::kThreadLocal, kThreadStack + 0x1000, 64, kLoadedAt},
      {kPid, kThread, 20, Kind::kDescriptor, kThreadStack + 0x1040, 64}};
}

// Two threads of a real program touch each kind of object, and then contend for one line.
void run_program(RecordingBuilder& builder, test::TypedProgram& program) {
  const symbols::ElfFile& image = *program.binary().image();
  test::map_program(builder, image, kPid, 3, kLoadedAt, image.build_id());
  builder.mmap(3, {.pid = kPid, .start = kThreadStack, .length = 0x2000, .path = "//anon"});
  builder.fork({.pid = kPid, .parent_pid = kPid, .tid = kThread, .parent_tid = kPid, .time = 4});
  add_objects(builder, program);

  const bool is_probe = builder.settings.backend == "probe";
  const std::array chain{abi::kContextUser, kLoadedAt + program.address_of("indexed"),
                         kLoadedAt + program.address_of("walk") + 1};
  std::uint64_t time = 1000;
  const auto access = [&](std::uint32_t tid, std::uint64_t ip, std::uint64_t address, bool stores) {
    abi::DataSource contended = abi::DataSource::unpack(test::kLoadFromL3);
    contended.snoop = abi::kSnoopHitModified;
    const std::uint64_t load =
        is_probe ? data_source_word(abi::kOpLoad, runahead::TimedLevel::kOtherCoreOrRam, false)
                 : contended.pack();
    abi::Sample sample{.ip = ip,
                       .pid = kPid,
                       .tid = tid,
                       .time = time += 1000,
                       .addr = address,
                       .cpu = tid - kPid,
                       .period = 1000,
                       .callchain = std::as_bytes(std::span(chain)),
                       .weight = stores ? 0U : 200U,
                       .data_src = stores ? test::kStoreToL1 : load};
    builder.sample(sample, stores && !is_probe ? 1 : 0);
    if (is_probe && stores) {
      builder.sample(sample, 1);
    }
  };

  std::uint64_t reads_mass = 0;
  for (const auto& [address, effect] : program.instructions(program.address_of("indexed"))) {
    reads_mass = program.field_at(address) == "particle::mass" ? kLoadedAt + address : reads_mass;
  }
  for (const std::uint64_t address :
       {kLoadedAt + program.address_of("the_world") + 16, kData + 0x408, kThreadStack + 8,
        kThreadStack + 0x1000, kThreadStack + 0x1040}) {
    access(kThread, kCode, address, false);
  }
  for (std::uint32_t turn = 0; turn < kContendingTurns; ++turn) {
    const std::uint32_t tid = turn % 2 == 0 ? kPid : kThread;
    const std::uint64_t address = kData + (tid == kPid ? 16 : 44);
    access(tid, tid == kPid ? reads_mass : kCode, address, false);
    access(tid, kCode, address, true);
  }
}

// A byte after a file's last section is never read as part of it.
void write_for_each_view(const RecordingBuilder& builder, const path& folder) {
  for (unsigned view = 0; view < kViewCount; ++view) {
    const path file = folder / fmt::format("{}-view-{}", builder.settings.backend, view);
    std::ofstream(builder.write(file), std::ios::binary | std::ios::app)
        .put(static_cast<char>(view));
  }
}

void write_program_recordings(const path& folder) {
  const auto program = test::TypedProgram::open(seeds_program());
  if (!program) {
    return;  // this machine's instructions are not ones that memprof decodes
  }
  for (const auto scenario : {describe_everything, make_probe}) {
    RecordingBuilder builder;
    scenario(builder);
    add_tasks(builder);
    run_program(builder, *program);
    write_for_each_view(builder, folder);
  }
}

void write_recordings(const path& folder) {
  const std::array scenarios{describe_everything, sample_every_field, make_hybrid,
                             make_timer,          make_spe,           make_probe};
  for (std::size_t index = 0; index < scenarios.size(); ++index) {
    RecordingBuilder builder;
    scenarios.at(index)(builder);
    add_tasks(builder);
    add_samples(builder);
    builder.write(folder / fmt::format("{}-file", index));
    builder.options.pipe = true;
    builder.write(folder / fmt::format("{}-pipe", index));
    if (index == 0) {
      builder.options.compress = true;
      builder.write(folder / "zstd");
    }
  }
}

void write_traces(const path& folder) {
  for (const std::uint8_t source : {test::kSpeFromL1, test::kSpeFromPeerCore, test::kSpeFromRam}) {
    ByteBuffer input;
    input.put(std::array<std::uint8_t, 2>{source, 23});
    input.append(spe_trace(source).bytes());
    write_file(folder / std::to_string(source), input.bytes());
  }
}

void write_event_lists(const path& folder) {
  for (std::size_t index = 0; index < kEventLists.size(); ++index) {
    write_file(folder / std::to_string(index), std::as_bytes(std::span(kEventLists.at(index))));
  }
}

void write_jit_files(const path& folder) {
  test::JitDumpBuilder dump;
  dump.lines(kCode, "main.js", {{kCode, 7}, {kCode + 8, 9}});
  dump.move(2, dump.load(1, kCode, 16, "first"), kCode, kCode + 64, 16);
  dump.load(3, kCode + 8, 16, "second");
  std::ofstream(folder / "dump", std::ios::binary) << dump.text();
  std::ofstream(folder / "map") << "1000 10 JS:*main app.js:1\n0x1008 0x20 int Foo.bar(int)\n";
}

// The start of this program's own table, for each architecture.
void write_frame_tables(const path& folder) {
  const auto program = symbols::ElfFile::open("/proc/self/exe").value();
  for (const int choices : {4, 5}) {
    ByteBuffer input;
    input.put(static_cast<std::uint8_t>(choices));
    input.append(program.read(program.section(".eh_frame")->address, 1024));
    write_file(folder / std::to_string(choices), input.bytes());
  }
}

path made(const path& folder) {
  std::filesystem::create_directories(folder);
  return folder;
}

}  // namespace
}  // namespace memprof::fuzz

int main(int argc, char** argv) {
  using namespace memprof::fuzz;
  if (argc != 2) {
    fmt::print(stderr, "usage: write_seeds FOLDER\n");
    return 2;
  }
  const path folder = argv[1];
  write_recordings(made(folder / "perfdata"));
  write_program_recordings(folder / "perfdata");
  write_frame_tables(made(folder / "unwind"));
  write_traces(made(folder / "spe"));
  write_jit_files(made(folder / "jit"));
  write_event_lists(made(folder / "event_string"));
  return 0;
}
