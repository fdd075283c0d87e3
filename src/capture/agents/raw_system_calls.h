#pragma once

namespace memprof::capture {

// Whether the ELF file open at `fd` has system call instructions of its own that the agent, which
// sees only the calls made through libc, could not safely miss. Those are calls of seccomp or
// prctl; on x86-64 also of mmap, rt_sigaction, sigaltstack or userfaultfd; and any whose number
// cannot be told from the function that makes it. So libc and the dynamic loader are the caller's
// to exempt.
//
// False for anything but readable x86-64 or arm64 ELF. The file is untrusted, and its offset is
// left alone. Code that a program generates or unpacks as it runs is not seen.
bool makes_hazardous_system_calls(int fd) noexcept;

}  // namespace memprof::capture
