#pragma once

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "memprof/freestanding/program_file.h"
#include "memprof/freestanding/system_call.h"
#include "memprof/freestanding/unsampled_reason.h"

// Whether a program can take the agent, with no change to what it does and no word from the
// loader. The recorder asks about the first program, and agents about every later one. Nothing here
// allocates or touches errno, so it serves a child of vfork too.
namespace memprof::freestanding {

inline constexpr int kMostInterpreters = 5;

// Empty where there is none.
using Obstacle = std::optional<UnsampledReason>;

struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;  // zero for a file that cannot be reached

  friend bool operator==(const FileIdentity&, const FileIdentity&) = default;
};

inline FileIdentity identify_file(const char* path, long directory = AT_FDCWD) {
  struct stat status{};
  system_call(SYS_newfstatat, directory, path, &status, 0);
  return {status.st_dev, status.st_ino};
}

// As in "ld.so ./program". The kernel has then loaded no interpreter.
inline bool was_started_through_loader() { return getauxval(AT_BASE) == 0; }

// The dynamic loader of the calling program. The agent is known to suit that one's libc.
inline const char* own_loader_path() {
  // NOLINTBEGIN(performance-no-int-to-ptr)
  const auto* segments = reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR));
  std::uint64_t bias = 0;
  for (std::size_t index = 0; index < getauxval(AT_PHNUM); ++index) {
    if (segments[index].p_type == PT_PHDR) {
      bias = reinterpret_cast<std::uint64_t>(segments) - segments[index].p_vaddr;
    } else if (segments[index].p_type == PT_INTERP) {
      return was_started_through_loader()
                 ? "/proc/self/exe"
                 : reinterpret_cast<const char*>(bias + segments[index].p_vaddr);
    }
  }
  // NOLINTEND(performance-no-int-to-ptr)
  return nullptr;
}

inline FileIdentity own_loader() { return identify_file(own_loader_path()); }

// Whether exec would get as far as reading the file. If not, there is nothing to decide.
inline bool is_executable_file(long directory, const char* path) {
  struct stat status{};
  return system_call(SYS_newfstatat, directory, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
         system_call(SYS_faccessat, directory, path, X_OK) == 0;
}

namespace eligibility {

#if defined(__x86_64__)
inline constexpr Elf64_Half kOwnMachine = EM_X86_64;
#elif defined(__aarch64__)
inline constexpr Elf64_Half kOwnMachine = EM_AARCH64;
#else
inline constexpr Elf64_Half kOwnMachine = EM_NONE;
#endif

// As much of a file as the kernel looks at to choose how to run it.
using FileStart = std::array<char, 257>;

inline bool names_sanitizer(std::string_view libraries) {
  constexpr std::array<std::string_view, 6> kRuntimes{"libasan.",   "libtsan.",  "liblsan.",
                                                      "libhwasan.", "libubsan.", "libclang_rt."};
  return std::ranges::any_of(kRuntimes, [&](std::string_view runtime) {
    return libraries.find(runtime) != std::string_view::npos;
  });
}

// gcc's static runtimes export none of their own names, but start early and replace libc's.
inline bool has_sanitizer(const ProgramFile& program) {
  return program.needs_any(names_sanitizer) || program.defines("__sanitizer_set_report_path") ||
         (program.has_tag(DT_PREINIT_ARRAY) && program.defines("pthread_create"));
}

// With no `loader`, ours has been given the file by name, and ignores its mode and its interpreter.
inline Obstacle check_elf(long fd, const FileStart& start, const FileIdentity* loader) {
  Elf64_Ehdr header;
  __builtin_memcpy(&header, start.data(), sizeof header);
  if (header.e_ident[EI_CLASS] != ELFCLASS64) {
    return UnsampledReason::k32Bit;
  }
  if (header.e_machine != kOwnMachine) {
    return UnsampledReason::kOtherArchitecture;
  }
  struct stat status{};
  system_call(SYS_fstat, fd, &status);
  constexpr mode_t kSetGroup = S_ISGID | S_IXGRP;
  if (loader != nullptr &&
      ((status.st_mode & S_ISUID) != 0 || (status.st_mode & kSetGroup) == kSetGroup ||
       system_call(SYS_fgetxattr, fd, "security.capability", 0, 0) >= 0)) {
    return UnsampledReason::kSetuid;
  }
  const ProgramFile program(fd, header);
  // One that needs no library, as Go's can be, manages its threads' registers without libc.
  if (!program.has_interpreter() || !program.has_tag(DT_NEEDED)) {
    const bool is_another_loader = !program.has_interpreter() && program.defines("_dl_debug_state");
    return is_another_loader ? UnsampledReason::kOtherLibc : UnsampledReason::kStatic;
  }
  ProgramFile::Name name;
  program.interpreter(name);
  if (loader != nullptr && identify_file(name.data()) != *loader) {
    return UnsampledReason::kOtherLibc;
  }
  return has_sanitizer(program) ? Obstacle(UnsampledReason::kSanitizer) : std::nullopt;
}

// What runs a file that is not ELF, or null if only binfmt_misc could. It may point into `start`.
inline const char* interpreter_of(FileStart& start, std::size_t length) {
  const std::string_view text(start.data(), length);
  if (!text.starts_with("#!")) {
    // The kernel refuses it, and shells and execvp then give it to a shell.
    return text.find('\0') == std::string_view::npos ? "/bin/sh" : nullptr;
  }
  const std::size_t first = std::min(text.find_first_not_of(" \t", 2), length);
  start[std::min(text.find_first_of(" \t\n", first), length)] = '\0';
  return &start[first];
}

// Where the program is among the arguments of glibc's loader. Null if it will run none, or has an
// option that is not known here.
inline const char* const* loaded_program_in(const char* const* arguments) {
  constexpr std::array<std::string_view, 7> kOptionsWithValue{"--library-path",
                                                              "--glibc-hwcaps-prepend",
                                                              "--glibc-hwcaps-mask",
                                                              "--inhibit-rpath",
                                                              "--audit",
                                                              "--preload",
                                                              "--argv0"};
  if (arguments == nullptr || *arguments == nullptr) {
    return nullptr;
  }
  while (*++arguments != nullptr) {
    const std::string_view word = *arguments;
    if (!word.starts_with("--")) {
      return arguments;
    }
    const bool has_value = std::ranges::find(kOptionsWithValue, word) != kOptionsWithValue.end();
    if (has_value ? *++arguments == nullptr : word != "--inhibit-cache") {
      break;
    }
  }
  return nullptr;
}

inline Obstacle check_loaded_program(const char* const* arguments) {
  const char* const* const program = loaded_program_in(arguments);
  // The loader looks for a name with no slash among the libraries.
  if (program == nullptr || std::string_view(*program).find('/') == std::string_view::npos) {
    return UnsampledReason::kOther;
  }
  if (std::any_of(arguments + 1, program, names_sanitizer)) {
    return UnsampledReason::kSanitizer;
  }
  struct stat status{};
  system_call(SYS_newfstatat, AT_FDCWD, *program, &status, 0);
  const long fd = S_ISREG(status.st_mode)
                      ? system_call(SYS_openat, AT_FDCWD, *program, O_RDONLY | O_CLOEXEC)
                      : -1;
  if (fd < 0) {
    return UnsampledReason::kUnreadable;
  }
  FileStart start{};
  system_call(SYS_pread64, fd, start.data(), start.size() - 1, 0);
  const Obstacle obstacle = std::string_view(start.data(), SELFMAG) == ELFMAG
                                ? check_elf(fd, start, nullptr)
                                : UnsampledReason::kOther;
  system_call(SYS_close, fd);
  return obstacle;
}

}  // namespace eligibility

// What is wrong with the program itself, or for a script with its interpreter, or for the loader
// with the program among its `arguments`. `path` is taken as openat takes it, with no search of
// PATH. It opens the file, and closes it again.
inline Obstacle check_program(long directory, const char* path, const FileIdentity& loader,
                              const char* const* arguments = nullptr) {
  if (identify_file(path, directory) == loader && loader.inode != 0) {
    return eligibility::check_loaded_program(arguments);
  }
  eligibility::FileStart start;
  for (int depth = 0; depth <= kMostInterpreters && path != nullptr; ++depth) {
    const long fd = is_executable_file(directory, path)
                        ? system_call(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC)
                        : -1;
    if (fd < 0) {
      return UnsampledReason::kUnreadable;
    }
    start = {};
    const long length = system_call(SYS_pread64, fd, start.data(), start.size() - 1, 0);
    const bool is_elf = std::string_view(start.data(), SELFMAG) == ELFMAG;
    const Obstacle obstacle = is_elf ? eligibility::check_elf(fd, start, &loader) : std::nullopt;
    system_call(SYS_close, fd);
    if (is_elf) {
      return obstacle;
    }
    path = eligibility::interpreter_of(start, static_cast<std::size_t>(std::max(length, 0L)));
    directory = AT_FDCWD;
  }
  return UnsampledReason::kOther;
}

// What the calling process would pass on to any program that it ran with this environment.
// `insists` is as in Settings.
inline Obstacle check_inheritance(const char* const* environment, bool insists) {
  if (system_call(SYS_getuid) != system_call(SYS_geteuid) ||
      system_call(SYS_getgid) != system_call(SYS_getegid)) {
    return UnsampledReason::kSetuid;
  }
  // The agent's own mappings count against the limit, and could be what exhausts it.
  const rlim_t ample_bytes = insists ? rlim_t{2} << 30 : RLIM_INFINITY;
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{.rlim_cur = RLIM_INFINITY};
    system_call(SYS_prlimit64, 0, resource, 0, &limit);
    if (limit.rlim_cur < ample_bytes) {
      return UnsampledReason::kMemoryLimit;
    }
  }
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view variable = *environment;
    if (variable.starts_with("LD_PRELOAD=") && eligibility::names_sanitizer(variable)) {
      return UnsampledReason::kSanitizer;
    }
    // The loader would only list the libraries, the agent among them.
    if (variable.starts_with("LD_TRACE_LOADED_OBJECTS=")) {
      return UnsampledReason::kOther;
    }
  }
  return std::nullopt;
}

}  // namespace memprof::freestanding
