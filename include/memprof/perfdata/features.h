#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "memprof/abi/event_attr.h"
#include "memprof/base/cpu_list.h"

namespace memprof::perfdata {

struct Event {
  std::string name;
  abi::EventAttr attr;
  std::vector<std::uint64_t> ids;  // one for each descriptor that was opened
};

// Consecutive events that were opened as a group.
struct EventGroup {
  std::uint32_t leader = 0;
  std::uint32_t size = 0;
};

struct CpuPlace {
  std::uint32_t core = 0;
  std::uint32_t socket = 0;
};

struct NumaNode {
  std::uint32_t id = 0;
  std::uint64_t total_kib = 0;
  std::uint64_t free_kib = 0;
  CpuList cpus;
  std::vector<std::uint64_t> memory_blocks;  // physical addresses, in units of memory_block_size
};

// In the words of sysfs.
struct Cache {
  std::uint32_t level = 0;
  std::uint32_t line_size = 0;
  std::uint32_t sets = 0;
  std::uint32_t ways = 0;
  std::string type;  // "Data", "Instruction" or "Unified"
  std::string size;
  std::string cpus;
};

// What perf.data's feature sections say about the machine. Empty or zero where they are silent.
struct Features {
  std::string hostname;
  std::string kernel_release;
  std::string recorder_version;
  std::string architecture;  // as uname gives it
  std::string cpu_description;
  std::string cpu_id;  // "GenuineIntel,6,143,8", or a MIDR as "0x00000000410fd0c0"
  std::vector<std::string> command_line;
  std::uint32_t cpu_count = 0;  // the highest CPU number, plus one
  std::uint32_t online_cpu_count = 0;
  std::vector<CpuPlace> cpu_places;  // by CPU number
  std::vector<Cache> caches;         // memprof records only those of the first CPU
  std::vector<NumaNode> nodes;
  std::uint64_t memory_block_size = 0;
  std::map<std::uint32_t, std::string> pmu_names;  // by attribute type
  std::vector<EventGroup> groups;
  // By path, in hexadecimal. The kernel's is under "[kernel.kallsyms]", the vdso's under "[vdso]".
  std::map<std::string, std::string> build_ids;
};

// Of the first-level data cache, or what is usual for the architecture if the file does not say.
// A power of two from 16 to 256.
std::uint32_t cache_line_size(const Features& features);

}  // namespace memprof::perfdata
