#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "memprof/base/descriptor.h"

namespace memprof {

// A copy of `fd`, or none if that is negative. If memprof was started with standard error closed, a
// new file would get its messages.
inline Descriptor above_standard_streams(int fd) {
  return Descriptor(fd < 0 ? fd : ::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

}  // namespace memprof
