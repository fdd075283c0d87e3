#include "code/jit_code.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "memprof/symbols/jit_formats.h"

namespace memprof::access {
namespace {

// The clock of a fork's record and that of the program are read at different moments.
constexpr std::uint64_t kStartLeewayNs = 1'000'000;

std::uint64_t earlier_by(std::uint64_t time, std::uint64_t ns) { return time - std::min(time, ns); }

std::int64_t as_signed(std::uint64_t ns) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(ns, INT64_MAX));
}

std::string java_remedy(std::uint32_t pid, bool has_ended) {
  constexpr std::string_view kOption = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
  return has_ended
             ? fmt::format("start java with {}", kOption)
             : fmt::format("run 'jcmd {} Compiler.perfmap' and report again, or start java with {}",
                           pid, kOption);
}

}  // namespace

JitCode::JitCode(Profile& profile, const SymbolSearch& search, bool from_this_machine,
                 AddModule add_module)
    : timeline_(profile.timeline()),
      history_(profile.history()),
      search_(search),
      clock_(profile),
      from_this_machine_(from_this_machine),
      add_module_(std::move(add_module)) {
  for (const timeline::Mapping& mapping : timeline_.mappings()) {
    if (!mapping.executable) {
      continue;
    }
    const std::string_view path = abi::without_deleted_mark(timeline_.files()[mapping.file].path);
    const std::string_view name = path.substr(path.rfind('/') + 1);
    if (name.starts_with("jit-") && name.ends_with(".dump")) {
      by_space_[mapping.space].dump_path = path;
    } else if (name == "libjvm.so") {
      by_space_[mapping.space].runtime = Runtime::kJava;
    } else if (name == "node" || name.starts_with("libnode.so")) {
      by_space_[mapping.space].runtime = Runtime::kNode;
    } else if (name == "libcoreclr.so") {
      by_space_[mapping.space].runtime = Runtime::kDotnet;
    }
  }
}

bool JitCode::has_ended(std::uint32_t pid, const timeline::Program& program) const {
  return program.times.last != UINT64_MAX ||
         std::ranges::any_of(history_.task_events, [&](const TaskEvent& event) {
           return !event.begins && event.tid == pid && program.times.contains(event.time);
         });
}

symbols::RecordedJit JitCode::describe(std::uint32_t pid, const timeline::Program& program) const {
  symbols::RecordedJit jit{.pid = pid,
                           .from_this_machine = from_this_machine_,
                           .recording_ended = search_.recording_modified};
  std::optional<std::uint64_t> monotonic_start = clock_.to_monotonic(program.times.first);
  const auto& began = clock_.began();
  if (began && program.times.first != 0) {
    jit.began_ns = as_signed(clock_.to_real(program.times.first).value_or(began->real));
  } else if (began && program.began_since_boot != 0) {
    // Time asleep counts in the age, so the monotonic start may be too early, but never too late.
    const std::uint64_t age_ns = earlier_by(began->boot, program.began_since_boot);
    jit.began_ns = as_signed(earlier_by(began->real, age_ns));
    monotonic_start = earlier_by(began->monotonic, age_ns);
  } else if (program.times.first == 0) {
    monotonic_start = 0;
  }
  const auto& ended = clock_.ended();
  if (ended && has_ended(pid, program)) {
    jit.ended_ns = as_signed(ended->real);
  }
  if (monotonic_start && ended) {
    jit.monotonic_life = {earlier_by(*monotonic_start, kStartLeewayNs), ended->monotonic};
  }
  return jit;
}

JitCode::Generator& JitCode::generator_of(std::uint32_t pid, const timeline::Program& program) {
  const std::scoped_lock lock(mutex_);
  Generator& generator = by_space_[program.space];
  if (generator.module != nullptr) {
    return generator;
  }
  const auto locate = [this, &generator, pid, program] {
    symbols::RecordedJit jit = describe(pid, program);
    jit.dump_path = generator.dump_path;
    symbols::Located located = symbols::locate_jit_code(jit, search_.paths);
    if (!located.binary && located.cause.empty() && generator.runtime != Runtime::kUnknown) {
      located.cause = from_this_machine_ ? "the runtime wrote no list of its code"
                                         : "--symfs has no list of the runtime's code";
      located.remedy = generator.runtime == Runtime::kJava
                           ? java_remedy(pid, has_ended(pid, program))
                       : generator.runtime == Runtime::kNode ? "start node with --perf-prof"
                                                             : "set DOTNET_PerfMapEnabled=3";
    }
    return located;
  };
  generator.module =
      &add_module_({"the JIT code of process " + std::to_string(pid), "[JIT]", false, locate});
  return generator;
}

void JitCode::index_loads(Generator& generator, const symbols::JitDump& dump) const {
  std::vector<timeline::Overlay::Layer> layers;
  for (const symbols::JitDump::Load& load : dump.loads) {
    layers.push_back(
        {load.addresses.start, load.addresses.end, static_cast<std::uint32_t>(layers.size())});
    if (const auto time =
            dump.has_monotonic_times ? clock_.from_monotonic(load.time) : std::nullopt) {
      generator.times.push_back(
          std::max(*time, generator.times.empty() ? 0 : generator.times.back()));
    }
  }
  generator.overlay = timeline::Overlay(layers);
}

void JitCode::narrow(Region& region, std::uint32_t pid, std::uint64_t address,
                     std::uint64_t clock) {
  Generator& generator = generator_of(pid, timeline_.program(pid, clock));
  Module& module = *generator.module;
  if (generator.dump_path.empty() || module.binary() == nullptr ||
      !module.search_result()->jitdump) {
    region.module = &module;
    return;
  }
  const symbols::JitDump& dump = *module.search_result()->jitdump;
  std::call_once(generator.indexed, [&] { index_loads(generator, dump); });
  const std::vector<std::uint64_t>& times = generator.times;
  const auto made = static_cast<std::uint32_t>(
      times.empty()
          ? dump.loads.size()
          : static_cast<std::size_t>(std::ranges::upper_bound(times, clock) - times.begin()));
  const timeline::Overlay::Top top = generator.overlay.top(address, made);
  region.addresses.narrow_to(top.addresses);
  if (times.empty()) {
    // With no time to go by, an address has a name only if it never had another.
    const bool is_ambiguous = generator.overlay.top(address, 0).next != top.number;
    if (is_ambiguous) {
      generator.had_ambiguous_sample = true;
    }
    if (is_ambiguous || dump.lacks_later_loads) {
      return;
    }
  } else {
    if (dump.lacks_later_loads && clock > times.back()) {
      region.times.narrow_to({.first = times.back() + 1});
      return;
    }
    region.times.narrow_to({top.number != timeline::kNone ? times[top.number] : 0,
                            dump.lacks_later_loads ? times.back() : UINT64_MAX});
    if (top.next != timeline::kNone) {
      region.times.narrow_to({.last = times[top.next] - 1});
    }
  }
  if (top.number != timeline::kNone && dump.loads[top.number].place) {
    region.module = &module;
    region.shift = dump.loads[top.number].addresses.start - *dump.loads[top.number].place;
  }
}

void JitCode::add_missing_symbols(std::map<std::string, symbols::Located>& missing) const {
  for (const auto& [space, generator] : by_space_) {
    if (generator.had_ambiguous_sample) {
      missing.emplace(
          "some of " + generator.module->path(),
          symbols::Located{
              .cause = "several functions had one address in turn, and the recording's clock is "
                       "not that of the jitdump",
              .remedy = "let memprof start the program, or give perf record -k mono"});
    }
  }
}

}  // namespace memprof::access
