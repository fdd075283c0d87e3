#include "heap/hooks/release_hooks.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "heap/hooks/hook.h"
#include "interpose.h"

namespace memprof::agent::heap {
namespace {

// None has more than four arguments. A block that is resized has no name afterwards.
template <std::size_t Index>
long end_block(void* block, long second, long third, long fourth) {
  static constinit Next<decltype(end_block<Index>)> next{kReleaseFunctions[Index]};
  long result = 0;
  hook_release(block, [&] { result = next(block, second, third, fourth); });
  return result;
}

constexpr auto kHooks = []<std::size_t... Index>(std::index_sequence<Index...> /*all*/) {
  return std::array{end_block<Index>...};
}(std::make_index_sequence<kReleaseFunctions.size()>());

}  // namespace

void* release_hook(const char* name) {
  const auto* const found = std::ranges::find(kReleaseFunctions, std::string_view(name));
  if (found == kReleaseFunctions.end() || definition_after_agent(name) == nullptr) {
    return nullptr;
  }
  return reinterpret_cast<void*>(
      kHooks[static_cast<std::size_t>(found - kReleaseFunctions.begin())]);
}

}  // namespace memprof::agent::heap
