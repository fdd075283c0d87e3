#include "package_index.h"

#include <array>

namespace memprof::symbols {
namespace {

// By their DW_SECT numbers.
using SectionNames = std::array<const char*, 9>;
constexpr SectionNames kGnuSections{nullptr, "info",        "types", "abbrev", nullptr,
                                    "loc",   "str_offsets", nullptr, nullptr};
constexpr SectionNames kDwarf5Sections{nullptr,    "info",        nullptr, "abbrev",  nullptr,
                                       "loclists", "str_offsets", nullptr, "rnglists"};
constexpr std::uint32_t kMostColumns = 32;

}  // namespace

std::optional<PackageIndex> PackageIndex::parse(Bytes section) {
  PackageIndex index;
  if (section.empty()) {
    return index;
  }
  ByteCursor cursor(section);
  const auto version = cursor.read<std::uint32_t>();
  const auto columns = cursor.read<std::uint32_t>();
  const std::uint64_t rows = cursor.read<std::uint32_t>();
  const auto slots = cursor.read<std::uint32_t>();
  ByteCursor ids(cursor.take(slots, sizeof(std::uint64_t)));
  ByteCursor row_numbers(cursor.take(slots, sizeof(std::uint32_t)));
  ByteCursor kinds(cursor.take(columns, sizeof(std::uint32_t)));
  ByteCursor offsets(cursor.take(rows * columns, sizeof(std::uint32_t)));
  ByteCursor sizes(cursor.take(rows * columns, sizeof(std::uint32_t)));
  if (!cursor.ok() || (version != 2 && version != 5) || columns > kMostColumns) {
    return std::nullopt;
  }
  index.version_ = version;
  // The slots are a hash table, which a damaged file could make endless to probe.
  for (std::uint32_t slot = 0; slot < slots; ++slot) {
    const auto id = ids.read<std::uint64_t>();
    const auto row = row_numbers.read<std::uint32_t>();
    if (row > rows) {
      return std::nullopt;
    }
    if (row != 0) {
      index.rows_.emplace(id, row - 1);
    }
  }
  const SectionNames& names = version == 2 ? kGnuSections : kDwarf5Sections;
  for (std::uint32_t column = 0; column < columns; ++column) {
    const auto kind = kinds.read<std::uint32_t>();
    index.columns_.push_back(kind < names.size() ? names[kind] : nullptr);
  }
  while (!offsets.rest().empty()) {
    index.parts_.push_back({offsets.read<std::uint32_t>(), sizes.read<std::uint32_t>()});
  }
  return index;
}

std::optional<PackageIndex::Row> PackageIndex::find(std::uint64_t id) const {
  const auto found = rows_.find(id);
  if (found == rows_.end()) {
    return std::nullopt;
  }
  Row row;
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    if (columns_[column] != nullptr) {
      row[columns_[column]] = parts_[found->second * columns_.size() + column];
    }
  }
  return row;
}

}  // namespace memprof::symbols
