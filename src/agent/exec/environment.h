#pragma once

#include <string_view>

#include "memprof/channel/layout.h"
#include "runtime/own_memory.h"

// The agent gets into a program through LD_PRELOAD and MEMPROF_CHANNEL. It takes both out of the
// program's sight, and puts them back for each child that can take it.
namespace memprof::agent {

// The value, or null. Where a name is there twice the last counts, as it does for the loader.
const char* find_variable(const char* const* environment, std::string_view name);

// `initial` is the array that the kernel made, which `environ` may no longer be.
void hide_variables(char** initial);

// Whether it leads to another recorder, as when the profiled program is memprof itself.
bool names_another_recorder(const char* const* environment);

// If not, exec fails with EFAULT, and the agent must not look at them either.
bool kernel_can_read_launch(const char* path, const char* const* environment);

// A new process, which no fork's handler has reported, finds its parent in MEMPROF_CHANNEL.
std::string_view without_parent(std::string_view value);
// Zero if it names none.
channel::Owner parent_named_in(std::string_view value);

// The program's own environment for a child, with the agent's variables or without them.
class ChildEnvironment {
 public:
  ChildEnvironment(char* const* given, bool with_agent, bool is_new_process);

  char* const* get() const { return entries_; }

 private:
  Scratch scratch_;
  char* const* entries_;
};

}  // namespace memprof::agent
