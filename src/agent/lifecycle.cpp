#include "lifecycle.h"

namespace memprof::agent {

bool ensure_started() { return false; }
void adopt_thread() {}
bool is_borrowing_memory() { return false; }
void before_mapping(int /*flags*/) {}
void after_mapping(void* /*address*/, std::size_t /*bytes*/, int /*protection*/, int /*flags*/) {}
void before_remapping() {}
void after_remapping(void* /*old_address*/, void* /*address*/, std::size_t /*bytes*/) {}
void after_unmapping(void* /*address*/, std::size_t /*bytes*/) {}
void announce_code(std::uintptr_t /*address*/) {}
const channel::Channel& recorder_channel() {
  static constinit const channel::Channel none;
  return none;
}
std::uint64_t now() { return 0; }

}  // namespace memprof::agent
