#include "new_code.h"

#include <fcntl.h>
#include <link.h>

#include "memprof/channel/code_scan.h"
#include "rebinding.h"
#include "session.h"
#include "system_call.h"

namespace memprof::agent {
namespace {

// The loader counts the objects that it has ever added, and puts new ones last.
constinit unsigned long long added_when_judged = 0;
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

// It is called for the first object alone, and holds the loader's lock meanwhile.
int judge_new_objects(dl_phdr_info* first, std::size_t /*size*/, void* found) {
  const link_map* object = _r_debug.r_map;
  while (first->dlpi_adds != added_when_judged && object->l_next != nullptr) {
    object = object->l_next;
  }
  for (; added_when_judged < first->dlpi_adds && object != nullptr;
       ++added_when_judged, object = object->l_prev) {
    auto& reason = *static_cast<std::optional<channel::UnsampledReason>*>(found);
    if (is_hazardous(object->l_name)) {
      reason = channel::UnsampledReason::kOwnSystemCalls;
    } else if (bypasses_hooks(*object)) {
      reason = channel::UnsampledReason::kBypassesHooks;
    }
  }
  added_when_judged = first->dlpi_adds;
  return 1;
}

}  // namespace

std::optional<channel::UnsampledReason> examine_new_code() {
  std::optional<channel::UnsampledReason> found;
  dl_iterate_phdr(judge_new_objects, &found);
  return found;
}

}  // namespace memprof::agent
