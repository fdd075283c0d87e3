#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace memprof {

static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8,
              "memprof runs on 64-bit little-endian machines");

using Bytes = std::span<const std::byte>;

// Reads a value of any alignment. The caller has checked the bounds.
template <typename T>
T load(const std::byte* at) {
  static_assert(std::is_trivially_copyable_v<T>);
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <typename T>
Bytes bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return std::as_bytes(std::span(&value, 1));
}

// The text before the first NUL, or all of it.
inline std::string_view text_before_nul(Bytes bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return text.substr(0, text.find('\0'));
}

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// Reads untrusted bytes in order. A read past the end gives zeros or nothing and clears ok() for
// good, so a parser checks once at its end. A loop over a count from the input must check too.
class ByteCursor {
 public:
  explicit ByteCursor(Bytes bytes) : rest_(bytes) {}

  template <typename T>
  T read() {
    const Bytes bytes = take(sizeof(T));
    return bytes.empty() ? T{} : load<T>(bytes.data());
  }

  Bytes take(std::uint64_t count, std::size_t element_size = 1) {
    std::uint64_t size = 0;
    if (__builtin_mul_overflow(count, element_size, &size) || size > rest_.size()) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  Bytes rest() const { return rest_; }
  bool ok() const { return ok_; }

 private:
  Bytes rest_;
  bool ok_ = true;
};

// Builds bytes in order.
class ByteBuffer {
 public:
  template <typename T>
  void put(const T& value) {
    append(bytes_of(value));
  }

  // Overwrites a value that was put earlier.
  template <typename T>
  void patch(std::size_t offset, const T& value) {
    std::memcpy(&bytes_.at(offset), &value, sizeof value);
  }

  void append(Bytes bytes);
  // The text, a NUL, and as many more as bring its length to a multiple of `alignment`.
  void append_terminated(std::string_view text, std::size_t alignment);
  void append_zeros(std::size_t count);
  void clear() { bytes_.clear(); }

  Bytes bytes() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }

 private:
  std::vector<std::byte> bytes_;
};

}  // namespace memprof
