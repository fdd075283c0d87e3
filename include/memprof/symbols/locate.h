#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "memprof/symbols/binary.h"

// From what a recording says about some code to its names. A file is used only if something shows
// that it is the one recorded. The locate functions never throw, and use no network unless asked.
namespace memprof::symbols {

// perf's build-id cache: $PERF_BUILDID_DIR, or else ~/.debug.
std::string default_perf_cache();
// Where `record` keeps copies of binaries: memprof in $XDG_CACHE_HOME, or else in ~/.cache.
std::string default_kept_binaries();
std::string kept_binary_path(const std::string& folder, const std::string& build_id);
// For a binary that was gone by the end of its recording, so that no report could do without it.
std::string deleted_binary_path(const std::string& folder, const std::string& build_id);

// Throws an Error unless a debuginfod server is named, and the client library can be loaded.
void require_debuginfod();

struct SearchPaths {
  // From the command line; empty if not given.
  std::string symfs;
  std::string kallsyms;
  std::string vmlinux;
  bool use_kept_binaries = false;
  bool use_debuginfod = false;

  std::string kept_binaries = default_kept_binaries();
  std::string perf_cache = default_perf_cache();
  std::string root = "/";  // of this machine's files, including /proc, /sys, /tmp and /usr
};

struct JitDump;

struct Located {
  std::shared_ptr<const Binary> binary;  // null if there are no names to give
  // Why not, and the remedy, in the style of Error. The cause does not repeat the recorded path,
  // so print it as "PATH: cause". Both may hold untrusted text.
  std::string cause;
  std::string remedy;
  // The kernel only: subtract this from a runtime address (it may wrap) before any lookup.
  std::uint64_t shift = 0;
  // The kernel only: where the first function of each module in its symbols is.
  std::map<std::string, std::uint64_t> module_starts;
  std::shared_ptr<const JitDump> jitdump;  // if that is what the functions are from
};

// Seconds and nanoseconds since 1970.
using FileTime = std::pair<std::int64_t, std::int64_t>;

struct RecordedFile {
  std::string path;  // as in the mmap record: may be "[vdso]" or end in " (deleted)"
  std::string build_id;
  std::optional<std::uint32_t> pid;  // a process that mapped it
  bool from_this_machine = false;
  // Without a build id, these are what can show that the file has been replaced.
  std::optional<std::uint64_t> inode;
  std::optional<FileTime> recording_ended;  // the recording's mtime will do
};

Located locate_binary(const RecordedFile& file, const SearchPaths& paths);

struct RecordedKernel {
  std::string build_id;
  // From the kernel's mmap record: the name after "[kernel.kallsyms]", and its page offset field.
  std::string reference_symbol = "_text";
  std::uint64_t reference_address = 0;  // 0 if unknown
  // Allows /proc/kallsyms. It is still used only if the build id, or failing that the reference
  // address, is the running kernel's.
  bool from_this_machine = false;
};

// One Binary for the kernel and its modules. Modules are left out if the symbols are from a vmlinux
// or from a boot that put the kernel elsewhere.
Located locate_kernel(const RecordedKernel& kernel, const SearchPaths& paths);

struct RecordedModule {
  std::string name;  // as kallsyms has it: "[xfs]"
  std::string path;  // of its file, if the recording has that
  std::string build_id;
  std::string kernel_release;
  AddressRange addresses;
};

// A kernel module. Its symbols are the `kernel`'s if those have it where it was recorded, and else
// the functions in its own file.
Located locate_kernel_module(const RecordedModule& module, const Located& kernel,
                             const SearchPaths& paths);

// One program of a process that ran generated code.
struct RecordedJit {
  std::uint32_t pid = 0;
  bool from_this_machine = false;
  std::string dump_path;  // A runtime maps its jitdump, so that the recording names it.
  // It began no earlier and ended no later than these, in nanoseconds since 1970.
  std::optional<std::int64_t> began_ns;
  std::optional<std::int64_t> ended_ns;
  // The same by CLOCK_MONOTONIC, but ending with the recording at the latest.
  std::optional<std::pair<std::uint64_t, std::uint64_t>> monotonic_life;
  std::optional<FileTime> recording_ended;
};

// Its jitdump, or failing that its perf-PID.map. The functions() of a map are at runtime addresses.
// Most processes have neither, which gives no binary and no cause.
Located locate_jit_code(const RecordedJit& process, const SearchPaths& paths);

}  // namespace memprof::symbols
