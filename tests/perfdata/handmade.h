#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "memprof/abi/event_attr.h"
#include "memprof/base/bytes.h"

// Spells out perf.data with none of the writer's code, so that reader and writer cannot share a
// mistake, and so that tests can make what the writer never would.
namespace memprof::perfdata::handmade {

// Values and buffers, one after another.
template <typename... Parts>
ByteBuffer join(const Parts&... parts) {
  ByteBuffer out;
  const auto put = [&]<typename Part>(const Part& part) {
    if constexpr (std::is_same_v<Part, ByteBuffer>) {
      out.append(part.bytes());
    } else if constexpr (std::is_same_v<Part, Bytes>) {
      out.append(part);
    } else {
      out.put(part);
    }
  };
  (put(parts), ...);
  return out;
}

constexpr std::uint64_t word(std::uint64_t value) { return value; }
ByteBuffer zeros(std::size_t count);
ByteBuffer string(std::string_view text);

// Not padded.
ByteBuffer record(std::uint32_t type, const ByteBuffer& body = {});
ByteBuffer feature_record(std::uint64_t bit, const ByteBuffer& payload);
ByteBuffer note(std::uint32_t version, std::uint32_t kind, const ByteBuffer& payload = {});

// An event of `size` bytes that samples IDENTIFIER and IP. What lies past the newest field that
// memprof knows is not zero.
ByteBuffer attr(std::uint64_t config = 0x1cd, std::uint32_t size = 128);
ByteBuffer sample(std::uint64_t ip, std::uint64_t id = 1);
inline constexpr std::size_t kSampleSize = 24;

// A pipe's header and one event.
ByteBuffer pipe_start();
ByteBuffer pipe_header();

// Event N has the id N + 1.
struct File {
  std::vector<ByteBuffer> attrs{attr()};
  ByteBuffer data;
  std::map<std::uint32_t, ByteBuffer> features;

  ByteBuffer bytes() const;
};

// Where a default File keeps things.
inline constexpr std::size_t kHeaderSizeAt = 8;
inline constexpr std::size_t kEntrySizeAt = 16;
inline constexpr std::size_t kAttrsSizeAt = 32;
inline constexpr std::size_t kDataOffsetAt = 40;
inline constexpr std::size_t kDataSizeAt = 48;
inline constexpr std::size_t kIdsOffsetAt = 240;
inline constexpr std::size_t kIdsSizeAt = 248;
inline constexpr std::size_t kDataAt = 256;

// One zstd frame.
ByteBuffer deflated(const ByteBuffer& plain);

}  // namespace memprof::perfdata::handmade
