#include "ledger.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/decode/instruction.h"
#include "memprof/symbols/locate.h"
#include "support/recording_builder.h"

namespace memprof::test {
namespace {

std::string fixture(const std::string& name) {
  return source_dir() / "tests/debug_info/fixtures" / name;
}

std::vector<std::string> sources_for(const Toolchain& toolchain) {
  if (toolchain.is_rust()) {
    return {"ledger.rs"};
  }
  if (toolchain.compiler == "gfortran") {
    return {"ledger.f90"};
  }
  return {"main.c", "audit.c"};
}

std::string build_command(const Toolchain& toolchain, bool is_split) {
  const std::string flags = fmt::to_string(fmt::join(toolchain.flags, " "));
  if (toolchain.is_rust()) {
    return fmt::format(
        "rustc -g -O -Ccodegen-units=1 -Clink-arg=-fuse-ld={} -Csplit-debuginfo={} {} '{}' "
        "-o bin/ledger",
        toolchain.linker, is_split ? "unpacked" : "off", flags, fixture("ledger.rs"));
  }
  std::string command;
  for (const std::string& source : sources_for(toolchain)) {
    command += fmt::format("{} -g -O2 -fPIE -w {} {} -c '{}' -o objects/{}.o && ",
                           toolchain.compiler, is_split ? "-gsplit-dwarf" : "", flags,
                           fixture(source), source.substr(0, source.find('.')));
  }
  return command + fmt::format("{} -pie -fuse-ld={} -Wl,--build-id objects/*.o -o bin/ledger",
                               toolchain.compiler, toolchain.linker);
}

}  // namespace

Ledger::Ledger(const Toolchain& toolchain, Dwarf dwarf) : toolchain_(toolchain) {
  std::filesystem::create_directories(in_tree("objects"));
  std::filesystem::create_directories(in_tree("bin"));
  shell(build_command(toolchain, dwarf == Dwarf::kSplit));

  // The code alone says which instruction it is: the function's first load of a whole word from
  // somewhere other than the stack or a global.
  const auto built = binary();
  for (std::uint32_t index = 0; index < built->functions().size(); ++index) {
    const symbols::Symbol symbol = built->functions()[index];
    if (symbol.name.find("ledger_total") != std::string_view::npos) {
      function_ = {symbol.start, symbol.start + symbol.size};
    }
  }
  const auto set = decode::instruction_set_of(true, built->image()->machine()).value();
  for (std::uint64_t address = function_.start; load_ == 0 && address < function_.end;) {
    const auto code = built->image()->read(address, decode::kMaxInstructionBytes);
    const auto decoded = decode::decode_instruction(set, code).value();
    const std::string text = decode::instruction_text(set, code, address).value();
    const bool is_local = text.find("pop") != std::string::npos ||
                          text.find("sp") != std::string::npos ||
                          text.find("rip") != std::string::npos;
    if (decoded.access.op == abi::kOpLoad && decoded.access_width == 8 && !is_local) {
      load_ = address;
    }
    address += decoded.length;
  }
}

std::vector<std::string> Ledger::split_objects() const {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(tree_)) {
    if (entry.path().extension() == ".dwo") {
      paths.push_back(entry.path());
    }
  }
  std::ranges::sort(paths);
  return paths;
}

void Ledger::shell(const std::string& command) const {
  const Outcome outcome = run_program({"sh", "-ec", command}, tree_);
  EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.err;
}

void Ledger::move_tree() {
  std::filesystem::rename(tree_, folder_ / "moved");
  tree_ = folder_ / "moved";
}

void Ledger::pack() {
  const std::string objects = fmt::to_string(fmt::join(split_objects(), " "));
  shell(fmt::format("{0} -o bin/ledger.dwp {1}; rm {1}", toolchain_.packager, objects));
}

void Ledger::separate_debug_file() const {
  shell(
      "cd bin; objcopy --only-keep-debug ledger ledger.debug;"
      "objcopy --strip-all --add-gnu-debuglink=ledger.debug ledger");
}

void Ledger::keep_mini_debug_info() const {
  shell(
      "objcopy --only-keep-debug bin/ledger mini; objcopy --strip-debug mini; xz mini;"
      "objcopy --strip-all --add-section .gnu_debugdata=mini.xz bin/ledger");
}

std::shared_ptr<const symbols::Binary> Ledger::binary() const {
  return symbols::locate_binary({.path = path(), .from_this_machine = true}, {.perf_cache = ""})
      .binary;
}

std::string Ledger::write_recording() const {
  constexpr std::uint64_t kBase = 0x10000000;
  const symbols::ElfFile image = symbols::ElfFile::open(path()).value();
  const auto code = *std::ranges::find(image.segments(), true, &symbols::Segment::executable);
  RecordingBuilder builder;
  builder.mmap(1, {.pid = 1,
                   .tid = 1,
                   .start = kBase + code.address,
                   .length = code.memory_size,
                   .file_offset = code.file_offset,
                   .build_id = image.build_id(),
                   .prot = abi::kProtExecute,
                   .path = path()});
  abi::Sample sample;
  sample.ip = kBase + load_;
  sample.pid = sample.tid = 1;
  sample.time = 2;
  sample.addr = 0x7000;
  sample.data_src = kLoadFromRam;
  builder.sample(sample);
  return builder.write(folder_ / "perf.data");
}

Outcome Ledger::report(const std::vector<std::string>& flags,
                       const std::vector<std::string>& environment) const {
#ifdef __SANITIZE_ADDRESS__
  const std::string limits = "ulimit -t 10";
#else
  const std::string limits = "ulimit -t 10; ulimit -v 1048576";
#endif
  const bool has_recording = std::filesystem::exists(folder_ / "perf.data");
  std::vector<std::string> command{"sh", "-c", limits + "; exec env \"$@\"", "sh"};
  command.insert(command.end(), environment.begin(), environment.end());
  command.insert(command.end(), {memprof_path(), "report", "-j1", "--format=csv", "-i",
                                 has_recording ? folder_ / "perf.data" : write_recording(),
                                 "--sort=sym,srcline,field"});
  command.insert(command.end(), flags.begin(), flags.end());
  Outcome outcome = run_program(command);
  outcome.out.erase(0, outcome.out.find('\n') + 1);
  return outcome;
}

std::string Ledger::line_of(const std::string& comment) const {
  const std::string source = sources_for(toolchain_).back();
  std::istringstream lines(read_file(fixture(source)));
  int number = 1;
  for (std::string line; std::getline(lines, line) && !line.ends_with(comment);) {
    ++number;
  }
  return fmt::format("{}:{}", source, number);
}

}  // namespace memprof::test
