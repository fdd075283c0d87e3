#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "memprof/base/bytes.h"
#include "memprof/perfdata/features.h"

// The fixed parts of perf.data, shared by the reader and the writer.
namespace memprof::perfdata {

inline constexpr std::uint64_t kMagic = 0x32454c4946524550;  // "PERFILE2"
inline constexpr std::uint64_t kPipeHeaderSize = 16;
inline constexpr std::uint32_t kFeatureBits = 256;
inline constexpr std::uint32_t kZstd = 1;
// What fits in one record, with room for any of the headers that go before it.
inline constexpr std::size_t kLongestPayload = 65280;

struct FileSection {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  bool within(std::uint64_t file_size) const {
    return offset <= file_size && size <= file_size - offset;
  }
};

// A pipe has only the first two fields.
struct FileHeader {
  std::uint64_t magic = kMagic;
  std::uint64_t size = sizeof(FileHeader);
  std::uint64_t attr_entry_size = 0;
  FileSection attrs;
  FileSection data;
  FileSection unused;
  std::array<std::uint64_t, kFeatureBits / 64> feature_bits{};

  bool has_feature(std::uint32_t bit) const {
    return (feature_bits.at(bit / 64) >> bit % 64 & 1) != 0;
  }
};

enum class Feature : std::uint32_t {
  kBuildIds = 2,
  kHostname = 3,
  kKernelRelease = 4,
  kVersion = 5,
  kArchitecture = 6,
  kCpuCounts = 7,
  kCpuDescription = 8,
  kCpuId = 9,
  kCommandLine = 11,
  kEventNames = 12,
  kCpuTopology = 13,
  kNumaTopology = 14,
  kPmuNames = 16,
  kGroups = 17,
  kTraceIndex = 18,
  kCaches = 20,
  kMemoryTopology = 22,
  kFolder = 24,
  kCompression = 27,
  kPmuCaps = 31,
};

// The features that are one string.
inline constexpr auto kTextFeatures = std::to_array<std::pair<Feature, std::string Features::*>>({
    {Feature::kHostname, &Features::hostname},
    {Feature::kKernelRelease, &Features::kernel_release},
    {Feature::kVersion, &Features::recorder_version},
    {Feature::kArchitecture, &Features::architecture},
    {Feature::kCpuDescription, &Features::cpu_description},
    {Feature::kCpuId, &Features::cpu_id},
});

// perf works out where a section ends by assuming this alignment of its strings.
inline constexpr std::size_t kStringAlignment = 64;

inline void put_string(ByteBuffer& out, std::string_view text) {
  out.put(static_cast<std::uint32_t>(round_up(text.size() + 1, kStringAlignment)));
  out.append_terminated(text, kStringAlignment);
}

inline std::string read_string(ByteCursor& cursor) {
  return std::string(text_before_nul(cursor.take(cursor.read<std::uint32_t>())));
}

// Reads a count of type `Count`, then calls `read_one` that often or until the bytes run out.
template <typename Count = std::uint32_t, typename ReadOne>
void read_list(ByteCursor& cursor, ReadOne read_one) {
  for (auto left = cursor.read<Count>(); left > 0 && cursor.ok(); --left) {
    read_one();
  }
}

}  // namespace memprof::perfdata
