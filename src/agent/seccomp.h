#pragma once

#include <linux/filter.h>

// A program may restrict its own system calls. The agent hears of it first, and keeps within the
// restriction in every thread, even if the kernel then refuses to apply it.
namespace memprof::agent {

void before_filter(const sock_fprog* filter);

// Strict mode, or PR_SET_TSC: not even the clock can be read.
void before_losing_the_clock();

// Whether the agent in a new program, which would know nothing of the filter, could come to harm.
bool is_restricted();

}  // namespace memprof::agent
