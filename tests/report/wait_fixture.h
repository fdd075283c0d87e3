#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "memprof/runahead/levels.h"
#include "report/report_fixture.h"

namespace memprof::test {

// Recordings with ticks of one millisecond. Functions are numbered, and are the kernel's, since a
// list of kernel symbols can give them any names.
class Waiting : public Reporting {
 protected:
  enum class Source : std::uint8_t { kProbe, kTimer, kHardware };

  static constexpr std::uint64_t kTickNs = 1'000'000;
  static constexpr std::uint64_t kTimerId = 3;
  static constexpr std::uint64_t kText = 0xffffffff81000000;
  static constexpr std::uint64_t kData = 0x7f0000000000;

  void start(Source source, bool with_callers = false) {
    source_ = source;
    if (source == Source::kProbe) {
      builder.settings = {.backend = "probe",
                          .target = "./app",
                          .level_times = {{20, 20, 120, 150, 2000, 8, 70, 300, 2500}}};
      builder.events = {clock("probe-accesses", 1), clock("probe-ticks", 2)};
      builder.events.back().ids.push_back(kTimerId);
    } else if (source == Source::kTimer) {
      builder.settings.backend = "timer";
      builder.events = {clock("task-clock", 1)};
    } else {
      builder.events.push_back(clock("clock-ticks", 3));
    }
    for (perfdata::Event& event : builder.events) {
      event.attr.sample_type |= with_callers ? abi::kSampleCallchain : 0;
    }
    builder.mmap(0, {.mode = abi::CpuMode::kKernel,
                     .pid = abi::kAbsent,
                     .start = kText,
                     .length = 1 << 24,
                     .file_offset = kText,
                     .prot = abi::kProtExecute,
                     .path = "[kernel.kallsyms]_text"});
  }

  // Gives the address of its first instruction. There is room for 256 of 16 bytes.
  std::uint64_t function(const std::string& name) {
    const std::uint64_t start = kText + (++functions_ << 12);
    symbols_ += fmt::format("{:x} T {}\n", start, name);
    return start;
  }

  // So slow that every tick on it is a wait, but for a chance that no test here can see.
  void miss(std::uint64_t ip, int ticks, std::uint64_t address = kData) {
    access(ip, address, 60'000, runahead::TimedLevel::kRam, kLoadFromRam);
    tick(ip, ticks, abi::DataSource{.op = abi::kOpLoad}, address);
  }
  void hit(std::uint64_t ip, int ticks) {
    access(ip, kData, 5, runahead::TimedLevel::kL1OrL2, kLoadFromL1);
    tick(ip, ticks, abi::DataSource{.op = abi::kOpLoad}, kData);
  }
  void compute(std::uint64_t ip, int ticks) { tick(ip, ticks, abi::DataSource(), 0); }
  void fault(std::uint64_t ip, int ticks) {
    tick(ip, ticks, abi::DataSource{.op = abi::kOpStore, .dtlb = abi::kTlbFault}, kData);
  }

  // Ticks after a load, in a process that the probe left to the timer.
  void timer_only(std::uint64_t ip, int ticks) {
    const std::uint64_t load = abi::DataSource{.op = abi::kOpLoad}.pack();
    for (int copy = 0; copy < ticks; ++copy) {
      add_with_callers(
          {.id = kTimerId, .ip = ip, .addr = kData, .period = kTickNs, .data_src = load}, 1);
    }
  }

  // `options` and the list of symbols.
  std::string named(const std::string& options) {
    const std::string list = fmt::format("{:x} T _text\n{}{:x} T _etext\n", kText, symbols_,
                                         kText + ((functions_ + 1) << 12));
    return options + " --kallsyms " + folder.write("kallsyms", list);
  }

  std::vector<std::uint64_t> callers;  // of the samples that follow

 private:
  static perfdata::Event clock(const std::string& name, std::uint64_t id) {
    perfdata::Event event = memory_event(name, abi::kSoftwareTaskClock, id);
    event.attr.type = abi::kTypeSoftware;
    return event;
  }

  void add_with_callers(abi::Sample sample, std::size_t event) {
    std::vector<std::uint64_t> chain{abi::kContextKernel, sample.ip};
    chain.insert(chain.end(), callers.begin(), callers.end());
    sample.callchain = std::as_bytes(std::span(chain));
    sample.time = now_ += kTickNs;
    add(sample, 1, event);
  }

  void access(std::uint64_t ip, std::uint64_t address, std::uint64_t latency,
              runahead::TimedLevel timed_level, std::uint64_t hardware_source) {
    const std::uint64_t source = source_ == Source::kProbe
                                     ? data_source_word(abi::kOpLoad, timed_level, false)
                                     : hardware_source;
    for (int copy = 0; copy < 3 && source_ != Source::kTimer; ++copy) {
      add_with_callers({.ip = ip, .addr = address, .weight = latency, .data_src = source}, 0);
    }
  }

  void tick(std::uint64_t ip, int ticks, const abi::DataSource& source, std::uint64_t address) {
    for (int copy = 0; copy < ticks; ++copy) {
      add_with_callers({.ip = ip, .addr = address, .period = kTickNs, .data_src = source.pack()},
                       builder.events.size() - 1);
    }
  }

  Source source_ = Source::kProbe;
  std::string symbols_;
  std::uint64_t functions_ = 0;
  std::uint64_t now_ = 0;
};

}  // namespace memprof::test
