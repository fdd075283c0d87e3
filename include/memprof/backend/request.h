#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "memprof/abi/data_source.h"
#include "memprof/base/cpu_list.h"

namespace memprof::backend {

enum class Target : std::uint8_t {
  kLaunched,  // a command that memprof starts
  kAttached,  // -p or --tid
  kCpuWide,   // -a or -C
};

// kPermitted is user code, and kernel code too where that is allowed and the backend can use it.
enum class Scope : std::uint8_t { kPermitted, kUserOnly, kKernelOnly };

inline constexpr std::uint32_t kMostStackBytes = 65'528;  // that a sample can hold

// What the user asked `record` to sample. An empty optional leaves the choice to the backend.
struct Request {
  std::string backend = "auto";
  abi::AccessTypes types = abi::AccessTypes::kBoth;
  Target target = Target::kLaunched;
  Scope scope = Scope::kPermitted;
  std::optional<CpuList> cpus;
  std::optional<std::uint64_t> frequency_hz;
  std::optional<std::uint64_t> period;
  std::optional<std::uint64_t> ldlat_cycles;
  std::vector<std::string> events;  // -e, in place of the backend's own
  bool inherit = true;              // also sample the threads and processes that a task starts
  bool call_chains = false;
  // How much of its stack the kernel copies into a sample, for the recorder to unwind. With none,
  // chains are by the kernel's frame pointers alone.
  std::optional<std::uint32_t> stack_bytes;
  bool physical_addresses = false;
  bool data_page_size = false;
  bool delayed = false;  // -D: the recorder enables sampling itself, some time after the exec
  bool inject = true;    // the agent may be preloaded
  bool track_heap = true;
  bool all_allocations = false;  // none is skipped to hold the cost down
  // Why the command cannot take the agent, as a clause: "./server is statically linked".
  std::optional<std::string> command_obstacle;

  // Whoever names the probe gets it even for a program that it cannot be shown to leave unharmed.
  bool insists_on_agent() const { return backend == "probe"; }
};

}  // namespace memprof::backend
