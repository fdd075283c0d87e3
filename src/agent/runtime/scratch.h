#pragma once

#include <cstddef>

namespace memprof::agent {

// Memory for the length of a call, where malloc is out of bounds and the stack may be small.
class Scratch {
 public:
  explicit Scratch(std::size_t bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Aligned for pointers. Null if there was no memory.
  char* data() const { return data_; }

 private:
  char* data_ = nullptr;
};

}  // namespace memprof::agent
