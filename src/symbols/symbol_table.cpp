#include "memprof/symbols/symbol_table.h"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "table_builder.h"

namespace memprof::symbols {
namespace {

// So that a file cannot make the choice slow with many aliases of enormous names.
constexpr std::size_t kComparedNameLength = 1024;

}  // namespace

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

std::uint64_t TableBuilder::add_names(std::string_view names) {
  const std::uint64_t offset = names_.size();
  names_.reserve(offset + names.size() + 1);
  names_.append(names).push_back('\0');
  return offset;
}

void TableBuilder::add(SymbolKind kind, SymbolBinding binding, const SymbolTable::Entry& entry) {
  by_kind_.at(static_cast<std::size_t>(kind)).push_back({entry, binding});
}

// Underscores come before binding because C libraries export the name that people call as a weak
// alias: read, of __read.
bool TableBuilder::is_better_alias(const BoundSymbol& left, const BoundSymbol& right) const {
  const auto rank = [&](const BoundSymbol& candidate) {
    const char* text = names_.c_str() + candidate.entry.name_offset;
    const std::string_view name(text, ::strnlen(text, kComparedNameLength));
    return std::tuple(name.find_first_not_of('_'), candidate.binding, name.size(), name);
  };
  return rank(left) < rank(right);
}

std::vector<SymbolTable::Entry> TableBuilder::choose(std::vector<BoundSymbol> candidates) const {
  // By start and then largest first, which puts an inner symbol after the one around it.
  std::ranges::sort(candidates, [](const BoundSymbol& left, const BoundSymbol& right) {
    return left.entry.start != right.entry.start ? left.entry.start < right.entry.start
                                                 : left.entry.size > right.entry.size;
  });
  std::vector<SymbolTable::Entry> entries;
  entries.reserve(candidates.size());
  const BoundSymbol* best = nullptr;
  for (const BoundSymbol& candidate : candidates) {
    if (best == nullptr || best->entry.start != candidate.entry.start ||
        best->entry.size != candidate.entry.size) {
      best = &candidate;
      entries.push_back(candidate.entry);
    } else if (is_better_alias(candidate, *best)) {
      best = &candidate;
      entries.back() = candidate.entry;
    }
  }
  return entries;
}

SymbolTables TableBuilder::finish() && {
  const auto names = std::make_shared<std::string>();
  const auto table = [&](SymbolKind kind) {
    return SymbolTable(choose(std::move(by_kind_.at(static_cast<std::size_t>(kind)))), names);
  };
  SymbolTables tables{table(SymbolKind::kFunction), table(SymbolKind::kObject),
                      table(SymbolKind::kThreadLocal)};
  *names = std::move(names_);
  return tables;
}

}  // namespace memprof::symbols
