#include "heap/release_hooks.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "heap/hook.h"
#include "next_definition.h"

namespace memprof::agent::heap {
namespace {

// None has more than four arguments. A block that is resized has no name afterwards.
template <std::size_t Index>
long end_block(void* block, long second, long third, long fourth) {
  static constinit Next<decltype(end_block<Index>)> next{kReleaseFunctions[Index]};
  if (release_needs_look(block)) {
    before_release(block, nullptr);
  }
  return next(block, second, third, fourth);
}

template <std::size_t... Index>
void* hook_at(std::size_t wanted, std::index_sequence<Index...> /*all*/) {
  void* hook = nullptr;
  ((hook = wanted == Index ? reinterpret_cast<void*>(end_block<Index>) : hook), ...);
  return hook;
}

}  // namespace

void* release_hook(const char* name) {
  const auto* const found = std::ranges::find(kReleaseFunctions, std::string_view(name));
  return found != kReleaseFunctions.end() && definition_after_agent(name) != nullptr
             ? hook_at(static_cast<std::size_t>(found - kReleaseFunctions.begin()),
                       std::make_index_sequence<kReleaseFunctions.size()>())
             : nullptr;
}

}  // namespace memprof::agent::heap
