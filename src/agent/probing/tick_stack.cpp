#include "probing/tick_stack.h"

#include <algorithm>

#include "loader/loaded_objects.h"
#include "memprof/runahead/guarded.h"
#include "probing/address_map.h"
#include "probing/thread_ticks.h"
#include "session.h"
#include "unwinding/frame_rules.h"

namespace memprof::agent::probing {
namespace {

// An address that was never mapped is most likely no pointer, and is not worth a query.
AddressInfo place_of(std::uintptr_t address) {
  const AddressInfo place = look_up(address);
  return place.is_in_doubt ? query_place(address) : place;
}

// Another thread may unmap a table at any moment, as when it moves the program to huge pages.
bool copy_guarded(const void* /*context*/, std::uint64_t address, void* to, std::size_t bytes) {
  return runahead::memprof_copy_bytes(address_of(to), address, bytes).ok;
}

// A tick can arrive at any instruction, so any register or word of the stack may hold anything,
// even the address of a device.
class InterruptedProcess : public unwind::PlainStack<InterruptedProcess> {
 public:
  bool has_failed() const { return has_failed_; }

  std::uint64_t read(std::uintptr_t address) {
    const std::uintptr_t page = address / kSmallestPageBytes;
    if (page != readable_page_ && (place_of(address).may_be_read || is_new_stack(address))) {
      readable_page_ = page;
    }
    const runahead::Guarded word =
        page == readable_page_ ? runahead::memprof_read_word(address) : runahead::Guarded{};
    has_failed_ |= !word.ok;
    return word.ok ? word.value : 0;
  }

  unwind::FrameRule rule_at(std::uintptr_t address) const {
    if (!place_of(address).is_code && !query_place(address).is_code) {
      return {.kind = unwind::FrameRule::kNotCode};
    }
    unwind::FrameRule rule;
    if (rules_.find(address, rule)) {
      return rule;
    }
    return kFindsTablesWithoutLock ? rules_.learn(address, {copy_guarded}) : unwind::FrameRule{};
  }

 private:
  // A thread or a coroutine may be younger than the map, and the first thread's stack grows.
  bool is_new_stack(std::uintptr_t address) const {
    return readable_page_ == kNoPage && query_place(address).may_be_read;
  }

  static constexpr std::uintptr_t kNoPage = UINTPTR_MAX;

  FrameRules rules_{code_epoch.load(kRelaxed)};
  std::uintptr_t readable_page_ = kNoPage;
  bool has_failed_ = false;
};

}  // namespace

void TickStack::unwind(const ucontext_t& interrupted) {
  InterruptedProcess process;
  const unwind::Registers registers = unwind::from_x86_signal_context(
      [&](std::size_t index) { return register_of(interrupted, static_cast<int>(index)); });
  count_ = 0;
  const auto add = [&](std::uint64_t caller, std::uint64_t stack_pointer) {
    callers_[count_] = caller;
    stack_pointers_[count_++] = stack_pointer;
  };
  const unwind::Ending ending =
      unwind::Walk(unwind::kX86, registers, process).run([&](auto caller, auto stack_pointer) {
        const bool has_room = count_ < unwind::kMaxCallers;
        if (has_room) {
          add(caller, stack_pointer);
        }
        return has_room;
      });
  if (!unwind::is_whole(ending)) {
    add(unwind::kCut, UINT64_MAX);
  }
}

std::span<const std::uint64_t> TickStack::callers_of(const runahead::PickedAccess& access,
                                                     Callers& room) const {
  if (!session().settings.call_chains || access.has_unknown_callers) {
    return {};
  }
  std::size_t returned = 0;
  while (returned < count_ && stack_pointers_[returned] <= access.stack_floor) {
    ++returned;
  }
  const auto outer = callers().subspan(returned);
  const std::size_t kept = std::min(outer.size(), room.size() - access.calls.size());
  std::copy_n(outer.begin(), kept, std::ranges::copy(access.calls, room.begin()).out);
  const std::size_t count = access.calls.size() + kept;
  if (count == room.size()) {
    room.back() = unwind::kCut;
  }
  return {room.data(), count};
}

}  // namespace memprof::agent::probing
