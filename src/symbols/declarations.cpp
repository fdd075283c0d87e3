#include "declarations.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "memprof/base/text.h"

namespace memprof::symbols {
namespace {

constexpr int kDeepestNesting = 64;
constexpr int kMostParameters = 16;
// About a second's worth. Past it, a variable goes without its source line.
constexpr std::uint64_t kMostEntriesSearched = 10'000'000;

// Without typedefs and qualifiers. Nothing for void.
std::optional<Die> peeled_type_of(const Die& die) {
  const std::optional<Die> type = die.type();
  Dwarf_Die peeled;
  return type && dwarf_peel_type(type->raw(), &peeled) == 0 ? std::optional(Die(peeled))
                                                            : std::nullopt;
}

Signature::Result result_of(const Die& function) {
  const std::optional<Die> type = peeled_type_of(function);
  if (!type) {
    return Signature::Result::kNotStated;
  }
  if (type->tag() != DW_TAG_pointer_type) {
    return Signature::Result::kOther;
  }
  const std::optional<Die> target = peeled_type_of(*type);
  if (!target) {
    return Signature::Result::kVoidPointer;
  }
  return target->tag() == DW_TAG_base_type && dwarf_bytesize(target->raw()) == 1
             ? Signature::Result::kBytePointer
             : Signature::Result::kTypedPointer;
}

bool is_size_parameter(const Die& parameter) {
  const std::optional<Die> peeled = peeled_type_of(parameter);
  if (!peeled || peeled->tag() != DW_TAG_base_type) {
    return false;
  }
  constexpr auto kWords = std::to_array<std::string_view>({"size", "sz", "len", "byte"});
  const std::string name = to_lower(parameter.name());
  std::optional<Die> spelled = parameter.type();
  for (int step = 0; step < kDeepestNesting && spelled; ++step, spelled = spelled->type()) {
    if (to_lower(spelled->name()).find("size") != std::string::npos) {
      return true;
    }
  }
  return name == "n" || std::ranges::any_of(kWords, [&](std::string_view word) {
           return name.find(word) != std::string::npos;
         });
}

bool has_size_parameter(const Die& function) {
  // An instance lists only the parameters that were not optimised away.
  const Die origin = function.reference(DW_AT_abstract_origin).value_or(function);
  Dwarf_Die child;
  bool more = dwarf_child(origin.raw(), &child) == 0;
  for (int seen = 0; more && seen < kMostParameters; ++seen) {
    if (dwarf_tag(&child) == DW_TAG_formal_parameter && is_size_parameter(Die(child))) {
      return true;
    }
    more = dwarf_siblingof(&child, &child) == 0;
  }
  return false;
}

}  // namespace

Signature signature_of(const Die& function) {
  return {result_of(function), has_size_parameter(function)};
}

std::optional<VariableDefinition> VariableDefinitions::find(const VariableQuery& query) {
  Search& search = query.may_be_in_function ? everywhere_ : outside_functions_;
  const std::uint64_t place = StaticPlace{query.address, query.is_thread_local}.key();
  while (!search.found.contains(place) && !search.is_finished) {
    read_next_unit(search);
  }
  const auto entry = search.found.find(place);
  if (entry == search.found.end()) {
    return std::nullopt;
  }
  const auto& [variable, function] = entry->second;
  int line = 0;
  dwarf_decl_line(variable.raw(), &line);
  return VariableDefinition{.name = std::string(variable.name()),
                            .function = std::string(function ? function->name() : ""),
                            .file = std::string(variable.declaring_file()),
                            .line = static_cast<std::uint32_t>(line)};
}

void VariableDefinitions::read_next_unit(Search& search) {
  Dwarf_Die unit;
  search.is_finished =
      dwarf_ == nullptr || search.entries_read > kMostEntriesSearched ||
      dwarf_get_units(dwarf_, search.unit, &search.unit, nullptr, nullptr, &unit, nullptr) != 0;
  if (!search.is_finished && unit.addr != nullptr) {
    search.last_visited = 0;
    visit_children(search, unit, std::nullopt, 0);
  }
}

void VariableDefinitions::visit_children(Search& search, Dwarf_Die parent,
                                         std::optional<Die> function, int depth) {
  Dwarf_Die die;
  if (depth > kDeepestNesting || dwarf_child(&parent, &die) != 0) {
    return;
  }
  do {
    // Damaged sibling links could lead through the same entries again and again.
    if (dwarf_dieoffset(&die) <= search.last_visited) {
      return;
    }
    search.last_visited = dwarf_dieoffset(&die);
    ++search.entries_read;
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_variable) {
      if (const auto place = Die(die).static_place()) {
        search.found.try_emplace(place->key(), Found{Die(die), function});
      }
    } else if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block) {
      visit_children(search, die, function, depth + 1);
    } else if (tag == DW_TAG_subprogram && search.enters_functions) {
      visit_children(search, die, Die(die), depth + 1);
    }
  } while (dwarf_siblingof(&die, &die) == 0);
}

}  // namespace memprof::symbols
