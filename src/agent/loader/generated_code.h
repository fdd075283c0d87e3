#pragma once

// Code that a program writes while it runs cannot be examined as a file's is (channel/code_scan.h).
// With a system call instruction of its own it could install a seccomp filter or reset the tick's
// signal, unseen, and the next tick would kill the process. So the agent retires before any memory
// is made executable, unless that is done by a compiler which is known to emit no such instruction.
namespace memprof::agent {

// `caller` is the return address of the hook that was asked for `protection`.
void before_protecting(int protection, const void* caller);
// With READ_IMPLIES_EXEC, all new memory would be executable.
void before_personality(unsigned persona);

}  // namespace memprof::agent
