#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/base/cpu_list.h"

namespace memprof::pmu {

inline constexpr std::size_t kConfigWords = 5;

// Where a term's value goes: its bits fill those of `mask`, from the lowest up.
struct TermFormat {
  std::size_t word = 0;  // 0 is config, 1 is config1, and so on
  std::uint64_t mask = 0;

  std::uint64_t max_value() const;
  // `value` in its place. Bits that do not fit are dropped.
  std::uint64_t spread(std::uint64_t value) const;
};

// Reads "config:0-7,32-35".
std::optional<TermFormat> parse_format(std::string_view text);

// A name for a list of terms, from sysfs or from a table.
struct Alias {
  std::string name;
  std::string terms;  // "event=0xcd,umask=0x1,ldlat=3"
  double scale = 1;   // turns a count into `unit`
  std::string unit;
  bool per_package = false;  // every CPU of a package reads the same counter
  bool snapshot = false;     // a reading is a level, not a running total
  std::string description;
  std::string source = "sysfs";  // or the table's file
};

// One folder of /sys/bus/event_source/devices.
struct Pmu {
  std::string name;
  std::string second_name;
  std::uint32_t type = 0;
  std::string identifier;

  bool is_core = false;      // a processor's own counters, on all CPUs or on one kind
  bool has_cpumask = false;  // a system PMU, or Arm SPE
  // The online CPUs in its `cpumask` or `cpus`, which may be none. With neither file, all of them.
  CpuList cpus;

  std::map<std::string, TermFormat, std::less<>> formats;
  std::vector<Alias> aliases;  // those that sysfs lists
  std::map<std::string, std::string, std::less<>> caps;
  std::vector<std::string> problems;  // a sentence for each malformed file that was passed over

  // Counts for the machine as a whole, and cannot follow a task.
  bool is_system() const { return has_cpumask && !is_core && !name.starts_with("arm_spe"); }
  bool has_format(std::string_view term) const { return formats.contains(term); }
  // In any case of letters. Null if there is none.
  const Alias* find_alias(std::string_view alias) const;
  std::optional<std::string> cap(std::string_view cap_name) const;
  std::optional<std::uint64_t> cap_number(std::string_view cap_name) const;
};

// Gives nothing if the folder has no valid `type`.
std::optional<Pmu> read_pmu(const std::filesystem::path& folder, const CpuList& online_cpus);

// True if `name` is `family` alone or with an instance's number: "uncore_imc_3" for "uncore_imc",
// "imx8_ddr0" for "imx8_ddr". Commas in `family` separate parts that are each numbered.
bool is_instance_of(std::string_view name, std::string_view family);

}  // namespace memprof::pmu
