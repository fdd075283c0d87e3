#include "new_code.h"

#include <fcntl.h>
#include <link.h>

#include <array>

#include "loaded_objects.h"
#include "memprof/channel/inquiry.h"
#include "session.h"
#include "system_call.h"

namespace memprof::agent {

constinit thread_local bool is_binding_deeply = false;

namespace {

// The loader counts the objects that it has ever added, and puts new ones last.
constinit unsigned long long added_when_judged = 0;
constinit bool has_waited_in_vain = false;

bool is_hazardous(const char* name) {
  struct stat status{};
  if (session().settings.insists || has_waited_in_vain || channel::is_exempt_from_inquiry(name) ||
      failed(system_call(SYS_newfstatat, AT_FDCWD, *name != '\0' ? name : "/proc/self/exe", &status,
                         0))) {
    return false;
  }
  const std::optional<bool> verdict =
      channel::inquire(session().channel.header(), session().pid, channel::file_key(status), name);
  has_waited_in_vain = !verdict;
  return verdict.value_or(false);
}

// A filter has to be preceded by a prctl, which few libraries call for anything else.
bool may_filter_unseen(const link_map& object) {
  static constexpr std::array kNames{"prctl", "seccomp_load"};
  return is_binding_deeply && !session().settings.insists && imports_any(object, kNames);
}

bool releases_unseen(const link_map& object) {
  static constexpr std::array kNames{"dallocx",       "sdallocx",           "rallocx",
                                     "free_sized",    "free_aligned_sized", "tc_free",
                                     "tc_free_sized", "__libc_free",        "__libc_realloc"};
  return session().settings.heap && !channel::is_exempt_from_inquiry(object.l_name) &&
         imports_any(object, kNames);
}

// It is called for the first object alone, and holds the loader's lock meanwhile.
int judge_new_objects(dl_phdr_info* first, std::size_t /*size*/, void* found) {
  const link_map* object = _r_debug.r_map;
  while (first->dlpi_adds != added_when_judged && object->l_next != nullptr) {
    object = object->l_next;
  }
  for (; added_when_judged < first->dlpi_adds && object != nullptr;
       ++added_when_judged, object = object->l_prev) {
    static_cast<UnseenCalls*>(found)->to_kernel |=
        is_hazardous(object->l_name) || may_filter_unseen(*object);
    static_cast<UnseenCalls*>(found)->to_allocator |= releases_unseen(*object);
  }
  added_when_judged = first->dlpi_adds;
  return 1;
}

}  // namespace

UnseenCalls examine_new_code() {
  UnseenCalls found;
  dl_iterate_phdr(judge_new_objects, &found);
  return found;
}

}  // namespace memprof::agent
