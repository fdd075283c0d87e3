#include "loader/new_code.h"

#include <fcntl.h>
#include <link.h>

#include "loader/rebinding.h"
#include "memprof/channel/code_scan.h"
#include "runtime/system_call.h"
#include "session.h"

namespace memprof::agent {
namespace {

// The loader counts the objects that it has ever added, and puts new ones last.
constinit std::uint64_t adds_examined = 0;
constinit bool has_waited_in_vain = false;

bool is_hazardous(const char* name) {
  struct stat status{};
  if (session().settings.insists || has_waited_in_vain || channel::is_exempt_from_scan(name) ||
      failed(system_call(SYS_newfstatat, AT_FDCWD, *name != '\0' ? name : "/proc/self/exe", &status,
                         0))) {
    return false;
  }
  const std::optional<bool> verdict = channel::request_scan(
      session().channel.header(), session().pid, channel::file_key(status), name);
  has_waited_in_vain = !verdict;
  return verdict.value_or(false);
}

// The program itself is rebound as the agent starts.
bool bypasses_hooks(const link_map& object) {
  return object.l_prev != nullptr && !channel::is_exempt_from_scan(object.l_name) &&
         escapes_rebinding(object);
}

}  // namespace

std::optional<channel::UnsampledReason> examine_new_code() {
  std::optional<channel::UnsampledReason> found;
  with_loader_lock([&](std::uint64_t adds) {
    const link_map* object = _r_debug.r_map;
    while (adds != adds_examined && object->l_next != nullptr) {
      object = object->l_next;
    }
    for (; adds_examined < adds && object != nullptr; ++adds_examined, object = object->l_prev) {
      if (is_hazardous(object->l_name)) {
        found = channel::UnsampledReason::kOwnSystemCalls;
      } else if (bypasses_hooks(*object)) {
        found = channel::UnsampledReason::kBypassesHooks;
      }
    }
    adds_examined = adds;
  });
  return found;
}

}  // namespace memprof::agent
