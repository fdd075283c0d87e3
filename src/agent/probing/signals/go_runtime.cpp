#include "probing/signals/go_runtime.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "exec/launch.h"
#include "loader/loaded_objects.h"
#include "session.h"

namespace memprof::agent::probing {
namespace {

// Go gives every signal the same handler. The low bit is the answer for it.
constinit std::atomic<std::uintptr_t> last_judged = 0;

bool has_go_note(std::uintptr_t start, std::size_t bytes, std::size_t alignment) {
  const auto padded = [&](std::size_t size) { return (size + alignment - 1) & ~(alignment - 1); };
  for (std::size_t offset = 0; offset + sizeof(Elf64_Nhdr) + sizeof "Go" <= bytes;) {
    const Elf64_Nhdr* const note = pointer_to<Elf64_Nhdr>(start + offset);
    if (note->n_namesz >= sizeof "Go" && std::memcmp(note + 1, "Go", sizeof "Go") == 0) {
      return true;
    }
    offset += padded(sizeof *note + note->n_namesz) + padded(note->n_descsz);
  }
  return false;
}

[[gnu::noinline]] bool is_go_code(std::uintptr_t code) {
  const LoadedSegments object = segments_at(code);
  return std::ranges::any_of(object.headers, [&](const Elf64_Phdr& segment) {
    const std::uintptr_t start = object.bias + segment.p_vaddr;
    return segment.p_type == PT_NOTE && object.holds(start) &&
           has_go_note(start, segment.p_memsz, segment.p_align == 8 ? 8 : 4);
  });
}

}  // namespace

bool is_go_action(const KernelAction& action) {
  // Only an action that looks like Go's is worth the loader's lock.
  constexpr std::uint64_t kGoFlags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  if ((action.flags & ~kHasRestorer) != kGoFlags || (action.mask | kLibcsSignals) != kAllSignals ||
      !action.has_function()) {
    return false;
  }
  std::uintptr_t judged = last_judged;
  if (judged >> 1 != action.handler) {
    judged = action.handler << 1 | (is_go_code(action.handler) ? 1 : 0);
    last_judged = judged;
  }
  return (judged & 1) != 0;
}

void report_child_of_go(const siginfo_t& info) {
  const bool has_ended = info.si_code >= CLD_EXITED && info.si_code <= CLD_DUMPED;
  if (!has_ended || !reports_tasks() || has_children_through_libc()) {
    return;
  }
  constexpr std::size_t kLongestName = 32;
  std::array<char, 48> name{};
  const std::string_view parent(program_invocation_short_name,
                                strnlen(program_invocation_short_name, kLongestName));
  char* const end = append_text(name.data(), "a child of ", parent);
  channel::send_unsampled(session().channel, stamp(), static_cast<std::uint32_t>(info.si_pid),
                          channel::UnsampledReason::kStartedWithoutLibc, {name.data(), end});
}

}  // namespace memprof::agent::probing
