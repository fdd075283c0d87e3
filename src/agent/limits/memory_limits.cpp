#include "limits/memory_limits.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "interpose.h"
#include "lifecycle.h"
#include "probing/probing.h"
#include "runtime/own_memory.h"
#include "runtime/own_stack.h"
#include "runtime/proc_files.h"
#include "session.h"

namespace memprof::agent {
namespace {

// The hard limit cannot be raised again, so it is higher by more than the agent will ever map.
constexpr rlim_t kHardLimitRoom = rlim_t{1} << 40;

struct RaisedLimit {
  int resource;
  std::size_t (*agents_share)();
  bool is_raised = false;
  rlim_t ceiling = RLIM_INFINITY;  // the hard limit that the program inherited
  rlimit asked{};
  rlim_t given_hard = 0;
  // Threads raise the limit at once, and none may wait for another. So any of the last few soft
  // limits may be the one in force, and each is noted before the kernel has it.
  std::array<std::atomic<rlim_t>, 64> given_soft{};
  std::atomic<std::size_t> times_given = 0;

  long give(const rlimit& limit) {
    const auto plus = [](rlim_t value, rlim_t more) {
      return value + std::min(more, RLIM_INFINITY - value);
    };
    const rlim_t hard =
        std::min(plus(limit.rlim_max, kHardLimitRoom), std::max(ceiling, limit.rlim_max));
    // A thread that has written an old share over a newer one sees so afterwards.
    for (;;) {
      const std::size_t share = agents_share();
      const rlimit raised{std::min(plus(limit.rlim_cur, share), hard), hard};
      given_soft[times_given++ % given_soft.size()] = raised.rlim_cur;
      if (const long result = system_call(SYS_prlimit64, 0, resource, &raised, nullptr);
          result != 0) {
        return result;
      }
      asked = limit;
      given_hard = hard;
      is_raised = true;
      if (agents_share() == share) {
        return 0;
      }
    }
  }

  // Not so once another process has changed it, or the child of a vfork its own.
  bool is_in_force(pid_t pid = 0) const {
    rlimit real{};
    const auto is_real = [&](const std::atomic<rlim_t>& soft) { return soft == real.rlim_cur; };
    return is_raised && system_call(SYS_prlimit64, pid, resource, nullptr, &real) == 0 &&
           real.rlim_max == given_hard &&
           std::any_of(given_soft.begin(),
                       given_soft.begin() + std::min(times_given.load(), given_soft.size()),
                       is_real);
  }
};

constinit std::array<RaisedLimit, 2> raised_limits{
    {{RLIMIT_AS, own_bytes}, {RLIMIT_DATA, own_private_bytes}}};
constinit std::atomic<bool> locks_future = false;

long call_prlimit(pid_t pid, int resource, const rlimit* limit, rlimit* old) {
  return program_call(SYS_prlimit64, pid, resource, limit, old);
}

long exchange_raised_limit(RaisedLimit& kept, const rlimit* limit, rlimit* old) {
  if (limit != nullptr &&
      (!kernel_can_read(limit, sizeof *limit) || limit->rlim_cur > limit->rlim_max)) {
    return call_prlimit(0, kept.resource, limit, nullptr);
  }
  const rlimit wanted = limit != nullptr ? *limit : rlimit{};
  rlimit real{};
  rlimit& before = old != nullptr ? *old : real;
  if (const long result = call_prlimit(0, kept.resource, nullptr, &before); result != 0) {
    return result;
  }
  if (kept.is_in_force()) {
    before = kept.asked;
  } else if (limit != nullptr && !is_borrowing_memory()) {
    kept.ceiling = before.rlim_max;
  }
  if (limit == nullptr) {
    return 0;
  }
  return is_borrowing_memory() ? call_prlimit(0, kept.resource, &wanted, nullptr)
                               : kept.give(wanted);
}

// Visits each stretch of the address space that is mapped and not the agent's.
template <typename Visit>
bool visit_program_memory(Visit visit) {
  const auto visit_parts = [](const channel::MappingRecord& mapping, void* context) {
    const std::uintptr_t end = mapping.start + mapping.length;
    for (std::uintptr_t at = mapping.start; at < end;) {
      const OwnMapping own = own_mapping_from(at);
      if (at < own.start) {
        (*static_cast<Visit*>(context))(at, std::min(own.start, end) - at);
      }
      at = own.end;
    }
  };
  bool is_whole = false;
  on_own_stack([&] { is_whole = visit_mappings(visit_parts, &visit).has_value(); });
  return is_whole;
}

long lock_current_memory(int flags) {
  std::size_t bytes = 0;
  if (!may_call(SYS_mlock2) ||
      !visit_program_memory([&](std::uintptr_t, std::size_t more) { bytes += more; })) {
    return program_call(SYS_mlockall, flags);
  }
  // This touches no page, and shows whether the program has the right to pass the limit.
  rlimit limit{};
  system_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, nullptr, &limit);
  const long result = program_call(SYS_mlockall, flags | MCL_ONFAULT);
  if (failed(result) && (result != -ENOMEM || bytes > limit.rlim_cur)) {
    return result;
  }
  for (OwnMapping own = own_mapping_from(0); own.start != own.end;
       own = own_mapping_from(own.end)) {
    system_call(SYS_munlock, own.start, own.end - own.start);
  }
  visit_program_memory([&](std::uintptr_t start, std::size_t length) {
    system_call(SYS_mlock2, start, length, (flags & MCL_ONFAULT) != 0 ? MLOCK_ONFAULT : 0);
  });
  return (flags & MCL_FUTURE) != 0 ? program_call(SYS_mlockall, flags & ~MCL_CURRENT) : 0;
}

}  // namespace

long exchange_limit(pid_t pid, int resource, const rlimit* limit, rlimit* old) {
  if (!ensure_started() || !may_call(SYS_prlimit64) ||
      (pid != 0 && static_cast<std::uint32_t>(pid) != session().pid)) {
    return call_prlimit(pid, resource, limit, old);
  }
  if (limit != nullptr && resource == RLIMIT_NOFILE) {
    before_losing_files();
  }
  for (RaisedLimit& kept : raised_limits) {
    if (kept.resource == resource) {
      return exchange_raised_limit(kept, limit, old);
    }
  }
  const long result = call_prlimit(pid, resource, limit, old);
  if (limit != nullptr && resource == RLIMIT_SIGPENDING && has_signals() &&
      !is_borrowing_memory()) {
    probing::keep_within_signal_limit();
  }
  return result;
}

long lock_all_memory(int flags) {
  const bool is_ours = (flags & MCL_CURRENT) != 0 && ensure_started();
  const long result = is_ours ? lock_current_memory(flags) : program_call(SYS_mlockall, flags);
  if (result == 0) {
    locks_future = (flags & MCL_FUTURE) != 0;
  }
  return result;
}

void make_room_in_limits() {
  for (RaisedLimit& kept : raised_limits) {
    if (kept.is_in_force()) {
      kept.give(kept.asked);
    }
  }
}

void pass_on_limits(pid_t pid) {
  for (const RaisedLimit& kept : raised_limits) {
    if (kept.is_in_force(pid)) {
      system_call(SYS_prlimit64, pid, kept.resource, &kept.asked, nullptr);
    }
  }
}

bool locks_future_mappings() { return locks_future; }

namespace {

long stand_in_for_mlockall(int flags) { return with_errno(lock_all_memory(flags)); }

// libc makes the one system call for all of these, and on a 64-bit machine the types are the same.
long stand_in_for_prlimit(pid_t pid, int which, const rlimit* limit, rlimit* old) {
  return with_errno(exchange_limit(pid, which, limit, old));
}

long stand_in_for_getrlimit(int which, rlimit* old) {
  return stand_in_for_prlimit(0, which, nullptr, old);
}

long stand_in_for_setrlimit(int which, const rlimit* limit) {
  return stand_in_for_prlimit(0, which, limit, nullptr);
}

}  // namespace

MEMPROF_STAND_IN(mlockall, stand_in_for_mlockall)
MEMPROF_STAND_IN(getrlimit, stand_in_for_getrlimit)
MEMPROF_STAND_IN(getrlimit64, stand_in_for_getrlimit)
MEMPROF_STAND_IN(setrlimit, stand_in_for_setrlimit)
MEMPROF_STAND_IN(setrlimit64, stand_in_for_setrlimit)
MEMPROF_STAND_IN(prlimit, stand_in_for_prlimit)
MEMPROF_STAND_IN(prlimit64, stand_in_for_prlimit)

}  // namespace memprof::agent
