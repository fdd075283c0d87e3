#pragma once

// Lets the program's thread keep every burst out while it changes something that bursts rely on.
// Ticks never wait.
namespace memprof::agent::probing {

// For a tick. If it gives false, there must be no burst and no leave_gate.
bool enter_gate();
void leave_gate();

// Returns when the bursts under way have ended, or after a fifth of a second: one may be stuck in a
// page fault that the caller is meant to serve.
void hold_bursts();
void release_bursts();

// In the child of a fork.
void reset_gate();

}  // namespace memprof::agent::probing
