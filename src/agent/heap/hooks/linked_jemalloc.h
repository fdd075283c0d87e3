#pragma once

// The program's calls to a malloc that is linked into it are direct, and never reach the agent.
// jemalloc can report them itself, to hooks that are given to mallctl. That needs no change to the
// program's code, and misses no way of releasing a block.
namespace memprof::agent::heap {

// Whether the program's symbol table shows such a jemalloc. It calls nothing in it, since the agent
// may be starting inside its first mmap.
bool find_linked_jemalloc();
bool has_linked_jemalloc();
// From outside the allocator. False if it refuses. The hooks are removed if they come to cost
// too much of the process's CPU time.
bool hook_linked_jemalloc();
// In a forked child, whose CPU time starts at zero.
void forget_cost_of_hooks();

}  // namespace memprof::agent::heap
