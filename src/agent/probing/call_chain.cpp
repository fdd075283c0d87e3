#include "probing/call_chain.h"

#include <algorithm>

#include "memprof/runahead/guarded.h"
#include "probing/address_map.h"

namespace memprof::agent::probing {
namespace {

// An address that was never mapped is most likely no pointer, and is not worth a query.
AddressInfo place_of(std::uintptr_t address) {
  const AddressInfo place = look_up(address);
  return place.is_in_doubt ? query_place(address) : place;
}

// Code without frame pointers leaves anything in rbp, even the address of a device.
runahead::Guarded read_stack_word(std::uintptr_t address) {
  return place_of(address).may_be_read ? runahead::memprof_read_word(address) : runahead::Guarded{};
}

}  // namespace

CallChain::CallChain(ThreadTicks& ticks, const ucontext_t& interrupted) : is_wanted_(true) {
  constexpr std::uintptr_t kWord = sizeof(std::uint64_t);
  auto floor = register_of(interrupted, REG_RSP);
  auto frame = register_of(interrupted, REG_RBP);
  std::size_t count = 0;
  while (count < ticks.tick_callers.size() && frame >= floor && frame % kWord == 0) {
    const runahead::Guarded outer_frame = read_stack_word(frame);
    const runahead::Guarded caller = read_stack_word(frame + kWord);
    if (!outer_frame.ok || !caller.ok || !place_of(caller.value).is_code) {
      break;
    }
    ticks.tick_callers[count] = caller.value;
    ticks.caller_slots[count++] = frame + kWord;
    floor = frame + 2 * kWord;
    frame = outer_frame.value;
  }
  callers_ = {ticks.tick_callers.data(), count};
  slots_ = {ticks.caller_slots.data(), count};
}

std::span<const std::uint64_t> CallChain::callers_of(const runahead::Access& access,
                                                     Callers& room) const {
  if (!is_wanted_ || access.has_too_many_calls) {
    return {};
  }
  const auto returned = std::ranges::lower_bound(slots_, access.stack_floor) - slots_.begin();
  std::size_t count = 0;
  for (const auto part : {access.calls, callers_.subspan(static_cast<std::size_t>(returned))}) {
    const std::size_t taken = std::min(part.size(), room.size() - count);
    std::copy_n(part.begin(), taken, room.begin() + count);
    count += taken;
  }
  return {room.data(), count};
}

}  // namespace memprof::agent::probing
