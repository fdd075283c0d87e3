#include "table_builder.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <tuple>
#include <utility>

namespace memprof::symbols {
namespace {

// So that a file cannot make the choice slow with many aliases of enormous names.
constexpr std::size_t kComparedNameLength = 1024;

}  // namespace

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
