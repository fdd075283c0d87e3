#include "memprof/symbols/symbol_table.h"

#include <utility>

namespace memprof::symbols {

SymbolTable::SymbolTable(std::vector<Entry> entries, std::shared_ptr<const std::string> names)
    : entries_(std::move(entries)), names_(std::move(names)) {
  std::vector<AddressRange> ranges;
  ranges.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    ranges.push_back({entry.start, entry.start + entry.size});
  }
  index_ = RangeIndex(ranges);
}

std::optional<Symbol> SymbolTable::find(std::uint64_t address) const {
  const std::optional<std::uint32_t> index = index_at(address);
  return index ? std::optional((*this)[*index]) : std::nullopt;
}

Symbol SymbolTable::operator[](std::uint32_t index) const {
  const Entry& entry = entries_[index];
  return {index, names_->c_str() + entry.name_offset, entry.start, entry.size};
}

}  // namespace memprof::symbols
