#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memprof/access/module.h"
#include "memprof/access/name_pool.h"
#include "memprof/access/profile.h"
#include "memprof/symbols/locate.h"
#include "memprof/timeline/timeline.h"

namespace memprof::access {

class JitCode;

// Where to look for binaries, and what can show that those here are the recorded ones.
struct SymbolSearch {
  symbols::SearchPaths paths;
  std::string hostname;  // of the machine that reports
  std::string kernel_release;
  std::string boot_id;
  std::optional<symbols::FileTime> recording_modified;
  std::shared_ptr<BinaryCache> cache;  // may be null; all who share it have the same paths
};

// A stretch of addresses that belongs to one thing for a stretch of time.
struct Region {
  timeline::Range addresses;
  timeline::Range times;
  Module* module = nullptr;  // null where there are no symbols
  std::uint64_t shift = 0;   // a runtime address less this is what the module takes
  NameId dso = kNoName;
  NameId hint = kNoName;  // stands in for the name of whatever has none here
};

// Whether a mapping with this path has neither a file nor a name.
bool is_anonymous(std::string_view path);

// What to call a shared mapping of this path, if no file on a disk is behind it: "shared memory
// /dev/shm/ring". Otherwise empty.
std::string shared_memory_name(std::string_view path);

// Says what is at an address. Threads may share it; Resolver adds a cache for each.
class Attribution {
 public:
  // Stand in for a pid. A guest's addresses mean nothing in the host's mappings.
  static constexpr std::uint64_t kKernel = std::uint64_t{1} << 32;
  static constexpr std::uint64_t kGuest = kKernel + 1;

  static std::uint64_t owner_of(const Access& access, std::uint64_t address) {
    const bool in_host = access.mode <= abi::CpuMode::kUser;
    return !in_host ? kGuest : is_kernel_address(address) ? kKernel : access.pid;
  }

  // The profile has its history, and outlives this.
  Attribution(Profile& profile, SymbolSearch search, NamePool& names);
  ~Attribution();

  Region code_region(std::uint64_t owner, std::uint64_t address, std::uint64_t clock);
  Region data_region(std::uint64_t owner, std::uint64_t address, std::uint64_t clock);

  const perfdata::Recording& recording() const { return recording_; }
  const timeline::Timeline& timeline() const { return timeline_; }
  const DeferredChains& deferred_chains() const { return deferred_chains_; }
  NamePool& names() const { return names_; }
  // Of the sampled instruction. A 32-bit kernel's addresses look like a program's.
  std::uint64_t code_owner(const Access& access) const {
    return narrow_kernel_ && access.mode == abi::CpuMode::kKernel ? kKernel
                                                                  : owner_of(access, access.ip);
  }

  // For each module that was needed and not found, by path. Call it when the workers are done.
  std::map<std::string, symbols::Located> missing_symbols() const;
  // By path, the binaries with debug info that was needed and could not be read.
  std::map<std::string, std::vector<symbols::DebugFault>> debug_faults() const;

 private:
  struct FileFacts {
    Module* module = nullptr;  // null for anonymous memory
    NameId dso = kNoName;
    NameId hint = kNoName;
  };

  // A program or library as it was loaded.
  struct Image {
    std::uint32_t file;
    std::uint64_t bias;   // a runtime address less this is an ELF address
    timeline::Range bss;  // if that is what was asked about
  };

  Module& add_module(Module::Source source);
  FileFacts describe_file(const timeline::Mapping& first, bool has_data);
  Module& add_kernel();
  Module& add_kernel_module(const timeline::Mapping& mapping, const std::string& name);
  Region kernel_region(std::uint64_t address, std::uint64_t clock);
  std::optional<Image> image_of(const timeline::Mapping& mapping);
  std::optional<Image> image_with_bss_in(const timeline::Mapping& anonymous);

  const timeline::Timeline& timeline_;
  const DeferredChains& deferred_chains_;
  const perfdata::Recording& recording_;
  const perfdata::Features& features_;
  SymbolSearch search_;
  NamePool& names_;
  bool from_this_machine_;
  bool narrow_kernel_;
  std::deque<Module> modules_;
  Module& kernel_;
  std::vector<FileFacts> files_;
  FileFacts unmapped_;
  FileFacts unmapped_in_kernel_;
  FileFacts jit_;
  FileFacts guest_;
  std::unique_ptr<JitCode> jit_code_;
};

}  // namespace memprof::access
