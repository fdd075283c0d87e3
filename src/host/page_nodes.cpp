#include "memprof/host/page_nodes.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace memprof::host {

std::vector<std::optional<std::uint32_t>> page_nodes(const HostPaths& paths, pid_t pid,
                                                     std::span<const std::uint64_t> addresses) {
  // With no nodes to move to, move_pages only reports. If it fails, it leaves these negative.
  std::vector<int> answers(addresses.size(), -1);
  if (!paths.is_copy()) {
    ::syscall(SYS_move_pages, pid, addresses.size(), addresses.data(), nullptr, answers.data(), 0);
  }

  std::vector<std::optional<std::uint32_t>> nodes(answers.size());
  std::ranges::transform(answers, nodes.begin(), [](int answer) {
    return answer < 0 ? std::nullopt : std::optional(static_cast<std::uint32_t>(answer));
  });
  return nodes;
}

}  // namespace memprof::host
