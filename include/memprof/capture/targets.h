#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "memprof/host/host_paths.h"

namespace memprof::capture {

// Where events are opened, and how far they reach from there.
struct EventSite {
  enum class Reach : std::uint8_t {
    kFollowed,  // sampled and tracked, as is everything that it starts
    kAlone,     // sampled, but what it starts is not
    kWatched,   // tracked only, because what it maps is seen by a thread that is sampled
  };

  pid_t tid = -1;  // -1 for whatever runs on the CPU
  Reach reach = Reach::kFollowed;

  friend auto operator<=>(const EventSite&, const EventSite&) = default;
};

// What is to be sampled.
class Targets {
 public:
  // A command that is held before its exec.
  static Targets launched(const host::HostPaths& paths, pid_t pid);
  static Targets cpu_wide(const host::HostPaths& paths);
  // Throws Error unless each is running and each of `pids` is a process. `with_children` adds
  // whatever descends from those.
  static Targets attached(const host::HostPaths& paths, std::vector<pid_t> pids,
                          std::vector<pid_t> tids, bool with_children = false);

  // As of now, in ascending order.
  std::vector<EventSite> sites() const;
  // The processes whose past the kernel's records will not tell.
  std::vector<pid_t> running_processes() const;
  std::optional<pid_t> launched_pid() const {
    return kind_ == Kind::kLaunched ? std::optional(pids_.front()) : std::nullopt;
  }
  bool is_attached() const { return kind_ == Kind::kAttached; }
  // Of attached targets.
  bool have_exited() const;
  // Whether a target process has not even begun to exit: it still has its memory.
  bool any_is_intact() const;

 private:
  enum class Kind : std::uint8_t { kLaunched, kCpuWide, kAttached };

  Targets(Kind kind, host::HostPaths paths, std::vector<pid_t> pids);
  std::vector<pid_t> followed_pids() const;
  bool thread_runs(pid_t tid) const;
  bool process_runs(pid_t pid) const;

  Kind kind_;
  host::HostPaths paths_;
  std::vector<pid_t> pids_;
  std::vector<pid_t> tids_;          // none of them in `pids_`
  std::vector<pid_t> watched_pids_;  // the processes of `tids_`
  bool with_children_ = false;
  std::vector<pid_t> first_pids_;  // `pids_` and the children that they had, which may outlive them
};

}  // namespace memprof::capture
