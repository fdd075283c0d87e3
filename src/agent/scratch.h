#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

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

// Gives the new end.
inline char* append_text(char* end, std::string_view text) {
  return std::copy(text.begin(), text.end(), end);
}

}  // namespace memprof::agent
