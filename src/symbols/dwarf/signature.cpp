#include "signature.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "memprof/base/text.h"

namespace memprof::symbols {
namespace {

constexpr int kDeepestNesting = 64;
constexpr int kMostParameters = 16;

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

}  // namespace memprof::symbols
