#include "declarations.h"

#include <algorithm>
#include <string>
#include <string_view>

#include <dwarf.h>

#include "memprof/base/text.h"

namespace memprof::symbols {
namespace {

constexpr int kDeepestNesting = 64;
constexpr int kMostParameters = 16;
// About a second's worth. Past it, a variable goes without its source line.
constexpr std::uint64_t kMostEntriesSearched = 10'000'000;

std::optional<Dwarf_Die> type_of(Dwarf_Die& die) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  return dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &type) != nullptr
             ? std::optional(type)
             : std::nullopt;
}

// Without typedefs and qualifiers. Nothing for void.
std::optional<Dwarf_Die> peeled_type_of(Dwarf_Die& die) {
  std::optional<Dwarf_Die> type = type_of(die);
  return type && dwarf_peel_type(&*type, &*type) == 0 ? type : std::nullopt;
}

std::string name_or_empty(Dwarf_Die& die) {
  const char* const name = dwarf_diename(&die);
  return name != nullptr ? name : "";
}

Signature::Result result_of(Dwarf_Die& function) {
  std::optional<Dwarf_Die> type = peeled_type_of(function);
  if (!type) {
    return Signature::Result::kNotStated;
  }
  if (dwarf_tag(&*type) != DW_TAG_pointer_type) {
    return Signature::Result::kOther;
  }
  std::optional<Dwarf_Die> target = peeled_type_of(*type);
  if (!target) {
    return Signature::Result::kVoidPointer;
  }
  return dwarf_tag(&*target) == DW_TAG_base_type && dwarf_bytesize(&*target) == 1
             ? Signature::Result::kBytePointer
             : Signature::Result::kTypedPointer;
}

bool is_size_parameter(Dwarf_Die& parameter) {
  std::optional<Dwarf_Die> peeled = peeled_type_of(parameter);
  if (!peeled || dwarf_tag(&*peeled) != DW_TAG_base_type) {
    return false;
  }
  constexpr auto kWords = std::to_array<std::string_view>({"size", "sz", "len", "byte"});
  const std::string name = to_lower(name_or_empty(parameter));
  std::optional<Dwarf_Die> spelled = type_of(parameter);
  for (int step = 0; step < kDeepestNesting && spelled; ++step, spelled = type_of(*spelled)) {
    if (to_lower(name_or_empty(*spelled)).find("size") != std::string::npos) {
      return true;
    }
  }
  return name == "n" || std::ranges::any_of(kWords, [&](std::string_view word) {
           return name.find(word) != std::string::npos;
         });
}

bool has_size_parameter(Dwarf_Die function) {
  // An instance lists only the parameters that were not optimised away.
  Dwarf_Attribute attribute;
  dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &attribute), &function);
  Dwarf_Die child;
  bool more = dwarf_child(&function, &child) == 0;
  for (int seen = 0; more && seen < kMostParameters; ++seen) {
    if (dwarf_tag(&child) == DW_TAG_formal_parameter && is_size_parameter(child)) {
      return true;
    }
    more = dwarf_siblingof(&child, &child) == 0;
  }
  return false;
}

std::optional<std::uint64_t> operand_of(Dwarf_Attribute& location, const Dwarf_Op& operation) {
  Dwarf_Attribute indexed;
  std::uint64_t value = 0;
  switch (operation.atom) {
    case DW_OP_addr:
    case DW_OP_const4u:
    case DW_OP_const8u:
      return operation.number;
    case DW_OP_addrx:
    case DW_OP_constx:
    case DW_OP_GNU_addr_index:
    case DW_OP_GNU_const_index:
      if (dwarf_getlocation_attr(&location, &operation, &indexed) == 0 &&
          (dwarf_formaddr(&indexed, &value) == 0 || dwarf_formudata(&indexed, &value) == 0)) {
        return value;
      }
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

std::optional<std::pair<bool, std::uint64_t>> fixed_place_of(Dwarf_Die& variable) {
  Dwarf_Attribute location;
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr ||
      dwarf_getlocation(&location, &operations, &count) != 0 || count == 0 || count > 2) {
    return std::nullopt;
  }
  const bool is_thread_local = count == 2 && (operations[1].atom == DW_OP_form_tls_address ||
                                              operations[1].atom == DW_OP_GNU_push_tls_address);
  const auto value = operand_of(location, operations[0]);
  return value && (count == 1 || is_thread_local)
             ? std::optional(std::pair(is_thread_local, *value))
             : std::nullopt;
}

// dwarf_decl_file refuses file 0, which DWARF 5 allows and clang uses.
std::string declaring_file(Dwarf_Die& die) {
  Dwarf_Attribute attribute;
  Dwarf_Word index = 0;
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr_integrate(&die, DW_AT_decl_file, &attribute), &index) != 0 ||
      dwarf_cu_die(attribute.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) ==
          nullptr ||
      dwarf_getsrcfiles(&unit, &files, nullptr) != 0) {
    return "";
  }
  const char* const name = dwarf_filesrc(files, index, nullptr, nullptr);
  return name != nullptr ? name : "";
}

}  // namespace

Signature signature_of(Dwarf_Die function) {
  return {result_of(function), has_size_parameter(function)};
}

std::optional<VariableDefinition> VariableDefinitions::find(const VariableQuery& query) {
  Search& search = query.may_be_in_function ? everywhere_ : outside_functions_;
  const Place place{query.is_thread_local, query.address};
  while (!search.found.contains(place) && !search.is_finished) {
    read_next_unit(search);
  }
  const auto entry = search.found.find(place);
  if (entry == search.found.end()) {
    return std::nullopt;
  }
  auto& [variable, function] = entry->second;
  int line = 0;
  dwarf_decl_line(&variable, &line);
  return VariableDefinition{.name = name_or_empty(variable),
                            .function = function ? name_or_empty(*function) : "",
                            .file = declaring_file(variable),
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
                                         std::optional<Dwarf_Die> function, int depth) {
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
      if (const auto place = fixed_place_of(die)) {
        search.found.try_emplace(*place, Found{die, function});
      }
    } else if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block) {
      visit_children(search, die, function, depth + 1);
    } else if (tag == DW_TAG_subprogram && search.enters_functions) {
      visit_children(search, die, die, depth + 1);
    }
  } while (dwarf_siblingof(&die, &die) == 0);
}

}  // namespace memprof::symbols
