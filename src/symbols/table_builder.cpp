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

void TableBuilder::add(SymbolKind kind, Binding binding, const SymbolTable::Entry& entry) {
  (kind == SymbolKind::kFunction ? functions_
   : kind == SymbolKind::kObject ? objects_
                                 : thread_locals_)
      .push_back({entry, binding});
}

// Underscores come before binding because C libraries export the name that people call as a weak
// alias: read, of __read.
bool TableBuilder::is_better_alias(const Candidate& left, const Candidate& right) const {
  const auto rank = [&](const Candidate& candidate) {
    const char* text = names_.c_str() + candidate.entry.name_offset;
    const std::string_view name(text, ::strnlen(text, kComparedNameLength));
    return std::tuple(name.find_first_not_of('_'), candidate.binding, name.size(), name);
  };
  return rank(left) < rank(right);
}

std::vector<SymbolTable::Entry> TableBuilder::choose(std::vector<Candidate> candidates) const {
  // By start and then largest first, which puts an inner symbol after the one around it.
  std::ranges::sort(candidates, [](const Candidate& left, const Candidate& right) {
    return left.entry.start != right.entry.start ? left.entry.start < right.entry.start
                                                 : left.entry.size > right.entry.size;
  });
  std::vector<SymbolTable::Entry> entries;
  entries.reserve(candidates.size());
  const Candidate* best = nullptr;
  for (const Candidate& candidate : candidates) {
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
  std::vector<SymbolTable::Entry> functions = choose(std::move(functions_));
  std::vector<SymbolTable::Entry> objects = choose(std::move(objects_));
  std::vector<SymbolTable::Entry> thread_locals = choose(std::move(thread_locals_));
  const auto names = std::make_shared<const std::string>(std::move(names_));
  return {{std::move(functions), names},
          {std::move(objects), names},
          {std::move(thread_locals), names}};
}

}  // namespace memprof::symbols
