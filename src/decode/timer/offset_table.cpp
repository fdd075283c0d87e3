#include "offset_table.h"

#include <algorithm>
#include <cstring>

namespace memprof::decode {

AddressRange table_extent(std::uint64_t start, std::span<const std::uint64_t> sorted_references) {
  const auto next = std::ranges::upper_bound(sorted_references, start);
  return {start, next == sorted_references.end() ? UINT64_MAX : *next};
}

void follow_table(const CodeImage& image, const OffsetTable& table,
                  const std::function<bool(std::uint64_t)>& visit) {
  constexpr std::uint64_t kBytesPerRead = 1024;
  const unsigned unused_bits = 64 - 8 * table.entry_bytes;
  for (std::uint64_t at = table.range.start; table.range.contains(at); at += kBytesPerRead) {
    const auto bytes = image.read(at, std::min(kBytesPerRead, table.range.end - at));
    for (std::size_t i = 0; i + table.entry_bytes <= bytes.size(); i += table.entry_bytes) {
      std::uint64_t entry = 0;
      std::memcpy(&entry, &bytes[i], table.entry_bytes);
      if (table.is_signed) {
        entry = static_cast<std::uint64_t>(static_cast<std::int64_t>(entry << unused_bits) >>
                                           unused_bits);
      }
      if (!visit(table.base + (entry << table.shift))) {
        return;
      }
    }
    if (bytes.size() < kBytesPerRead) {
      return;
    }
  }
}

}  // namespace memprof::decode
