#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "code/recording_clock.h"
#include "memprof/access/attribution.h"

namespace memprof::access {

// The code that programs generated as they ran. Each program has a Module for it. With a perf map,
// a place in that is a runtime address. With a jitdump it is an offset in the dump, and which one
// an address stands for depends on the time. Threads may share it.
class JitCode {
 public:
  using AddModule = std::function<Module&(Module::Source)>;

  // The references outlive this.
  JitCode(Profile& profile, const SymbolSearch& search, bool from_this_machine,
          AddModule add_module);

  // Gives a region of generated code its module, and narrows it to where one shift holds.
  void narrow(Region& region, std::uint32_t pid, std::uint64_t address, std::uint64_t clock);

  // Adds the reasons that only the look-ups have shown. Call it when the workers are done.
  void add_missing_symbols(std::map<std::string, symbols::Located>& missing) const;

 private:
  enum class Runtime : std::uint8_t { kUnknown, kJava, kNode, kDotnet };

  struct Generator {
    Runtime runtime = Runtime::kUnknown;
    std::string dump_path;
    Module* module = nullptr;
    // Of the dump's loads.
    std::once_flag indexed;
    timeline::Overlay overlay;
    std::vector<std::uint64_t> times;  // on the recording's clock; empty if that is not known
    std::atomic<bool> had_ambiguous_sample = false;
  };

  Generator& generator_of(std::uint32_t pid, const timeline::Program& program);
  bool has_ended(std::uint32_t pid, const timeline::Program& program) const;
  symbols::RecordedJit describe(std::uint32_t pid, const timeline::Program& program) const;
  void index_loads(Generator& generator, const symbols::JitDump& dump) const;

  const timeline::Timeline& timeline_;
  const History& history_;
  const SymbolSearch& search_;
  RecordingClock clock_;
  bool from_this_machine_;
  AddModule add_module_;
  std::mutex mutex_;
  std::map<std::uint32_t, Generator> by_space_;
};

}  // namespace memprof::access
