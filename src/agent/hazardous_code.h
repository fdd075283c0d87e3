#pragma once

namespace memprof::agent {

// Whether the program, or a library that has been loaded since the last call, has system call
// instructions of its own that the agent could not safely miss (channel/inquiry.h). It is false if
// the user insists. It takes the loader's lock.
bool has_new_hazardous_code();

}  // namespace memprof::agent
