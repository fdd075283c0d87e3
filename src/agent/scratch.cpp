#include "scratch.h"

#include "system_call.h"

namespace memprof::agent {
namespace {

// A vfork child that execs leaves its mappings in its parent, along with this note of them.
struct Leftover {
  Leftover* earlier;
  std::size_t bytes;
  long pid;
};
constinit thread_local Leftover* newest_mapping = nullptr;

void unmap_newest() {
  Leftover* const mapping = newest_mapping;
  newest_mapping = mapping->earlier;
  unmap_memory(mapping, mapping->bytes);
}

}  // namespace

Scratch::Scratch(std::size_t bytes) {
  if (bytes <= inline_.size()) {
    data_ = inline_.data();
    return;
  }
  const long pid = system_call(SYS_getpid);
  const long parent = system_call(SYS_getppid);
  while (newest_mapping != nullptr && newest_mapping->pid != pid && newest_mapping->pid != parent) {
    unmap_newest();
  }
  auto* const mapping = static_cast<Leftover*>(map_memory(sizeof(Leftover) + bytes));
  if (mapping != nullptr) {
    mapped_bytes_ = sizeof(Leftover) + bytes;
    *mapping = {.earlier = newest_mapping, .bytes = mapped_bytes_, .pid = pid};
    newest_mapping = mapping;
    data_ = reinterpret_cast<char*>(mapping + 1);
  }
}

Scratch::~Scratch() {
  for (bool done = mapped_bytes_ == 0; !done && newest_mapping != nullptr;) {
    done = reinterpret_cast<char*>(newest_mapping + 1) == data_;
    unmap_newest();
  }
}

}  // namespace memprof::agent
