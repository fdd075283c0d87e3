#include "probing/go_runtime.h"

#include <link.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <span>

#include "launch.h"
#include "scratch.h"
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

int is_go_object_holding(dl_phdr_info* object, std::size_t /*size*/, void* code) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto is_loaded = [&](std::uintptr_t address) {
    for (const Elf64_Phdr& segment : segments) {
      if (segment.p_type == PT_LOAD &&
          address - (object->dlpi_addr + segment.p_vaddr) < segment.p_memsz) {
        return true;
      }
    }
    return false;
  };
  for (const Elf64_Phdr& segment : segments) {
    const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_NOTE && is_loaded(address_of(code)) && is_loaded(start) &&
        has_go_note(start, segment.p_memsz, segment.p_align == 8 ? 8 : 4)) {
      return 1;
    }
  }
  return 0;
}

}  // namespace

bool is_go_action(const Action& action) {
  // Only an action that looks like Go's is worth the loader's lock.
  constexpr std::uint64_t kGoFlags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  constexpr SignalSet kLibcsOwn = set_of(kCancelSignal) | set_of(kTickSignal);
  if ((action.flags & ~kHasRestorer) != kGoFlags || (action.mask | kLibcsOwn) != kAllSignals ||
      !action.has_function()) {
    return false;
  }
  std::uintptr_t judged = last_judged;
  if (judged >> 1 != action.handler) {
    const int found = dl_iterate_phdr(is_go_object_holding, pointer_to<void>(action.handler));
    judged = action.handler << 1 | static_cast<std::uintptr_t>(found);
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
  char* const end = append_text(
      append_text(name.data(), "a child of "),
      {program_invocation_short_name, strnlen(program_invocation_short_name, kLongestName)});
  channel::send_unsampled(session().channel, stamp(), static_cast<std::uint32_t>(info.si_pid),
                          channel::UnsampledReason::kStartedWithoutLibc, {name.data(), end});
}

}  // namespace memprof::agent::probing
