#pragma once

#include <linux/filter.h>

#include "memprof/channel/records.h"

// A program may restrict its own system calls. The agent hears of it first, and keeps within the
// restriction in every thread, even if the kernel then refuses to apply it.
namespace memprof::agent {

void before_filter(const sock_fprog* filter);

// For strict mode, PR_SET_TSC and the trapping of system calls, under which not even the clock can
// be read, and for code that may install a filter unseen. The agent retires.
void stop_making_calls(channel::UnsampledReason reason);

// Whether the agent in a new program, which would know nothing of the filter, could come to harm.
bool is_restricted();

}  // namespace memprof::agent
