#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "memprof/base/bytes.h"

namespace memprof::test {

// Writes a jitdump as a runtime would.
class JitDumpBuilder {
 public:
  explicit JitDumpBuilder(std::uint32_t padding = 0, std::uint64_t flags = 0) {
    out_.put(std::array<std::uint32_t, 6>{0x4a695444, 1, 40, 62, padding, 100});
    out_.put(std::array<std::uint64_t, 2>{0, flags});
  }

  // Gives the index by which a move names it.
  std::uint64_t load(std::uint64_t time, std::uint64_t address, std::uint64_t size,
                     std::string_view name) {
    ByteBuffer body;
    body.put(std::array<std::uint64_t, 5>{0, address, address, size, ++loads_});
    body.append_terminated(name, 1);
    body.append_zeros(size);
    add(0, time, body);
    return loads_;
  }

  void move(std::uint64_t time, std::uint64_t index, std::uint64_t from, std::uint64_t to,
            std::uint64_t size) {
    ByteBuffer body;
    body.put(std::array<std::uint64_t, 6>{0, to, from, to, size, index});
    add(1, time, body);
  }

  // Each line is an address and a number.
  void lines(std::uint64_t address, std::string_view file,
             const std::vector<std::pair<std::uint64_t, std::uint32_t>>& lines) {
    ByteBuffer body;
    body.put(std::array<std::uint64_t, 2>{address, lines.size()});
    for (const auto& [start, number] : lines) {
      body.put(std::array<std::uint64_t, 2>{start, number});
      body.append_terminated(std::exchange(file, "\xff"), 1);
    }
    add(2, 0, body);
  }

  std::string text() const {
    return {reinterpret_cast<const char*>(out_.bytes().data()), out_.size()};
  }

 private:
  void add(std::uint32_t kind, std::uint64_t time, const ByteBuffer& body) {
    out_.put(std::array{kind, static_cast<std::uint32_t>(16 + body.size())});
    out_.put(time);
    out_.append(body.bytes());
  }

  ByteBuffer out_;
  std::uint64_t loads_ = 0;
};

}  // namespace memprof::test
