// A declarator reads from the name outwards, and DWARF's chain of types runs the same way. So each
// pointer, array or function wraps the text so far, and the type at the chain's end goes in front.

#include "spelling/c_declarator.h"

#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "declaration/printing.h"
#include "memprof/symbols/system_source.h"
#include "spelling/source_names.h"

namespace memprof::types {
namespace {

using symbols::Die;

constexpr int kMostEntries = 256;
constexpr std::size_t kLongestText = 8192;

std::string joined_words(std::string_view left, std::string_view right) {
  return fmt::format("{}{}{}", left, left.empty() || right.empty() ? "" : " ", right);
}

std::string_view qualifier_of(int tag) {
  switch (tag) {
    case DW_TAG_const_type:
      return "const";
    case DW_TAG_volatile_type:
      return "volatile";
    case DW_TAG_restrict_type:
      return "__restrict";
    case DW_TAG_atomic_type:
      return "_Atomic";
    default:
      return "";
  }
}

std::string_view keyword_of_tag(int tag) {
  switch (tag) {
    case DW_TAG_union_type:
      return "union";
    case DW_TAG_enumeration_type:
      return "enum";
    default:
      return "struct";
  }
}

std::string base_name(const Die& type) {
  const std::string_view name = type.name();
  // clang calls them all "complex".
  if (type.number(DW_AT_encoding) == DW_ATE_complex_float) {
    const std::uint64_t size = type.number(DW_AT_byte_size).value_or(0);
    return size == 8 ? "_Complex float" : size == 16 ? "_Complex double" : "_Complex long double";
  }
  if (name == "long int" || name == "long long int" || name == "short int") {
    return std::string(name.substr(0, name.rfind(' ')));
  }
  return cxx_name(name);
}

// Spells one member.
class DeclaratorSpeller {
 public:
  DeclaratorSpeller(const Member& member, const Die& entry, const Type& record,
                    symbols::DebugInfo& debug_info)
      : member_(member), entry_(entry), record_(record), debug_info_(debug_info) {}

  bool failed() const { return failed_; }
  const void* defined() const { return defined_; }

  std::string spell(std::optional<Die> type, std::string declarator) {
    std::set<std::string_view> qualifiers;
    const auto take_qualifiers = [&] {
      return fmt::format("{}", fmt::join(std::exchange(qualifiers, {}), " "));
    };
    bool is_pointer = false;  // the declarator so far, which binds less tightly than [] and ()
    for (; type && is_within_limits(); type = type->type()) {
      type = type->past_signature();
      const int tag = type->tag();
      if (const std::string_view qualifier = qualifier_of(tag); !qualifier.empty()) {
        qualifiers.insert(qualifier);
      } else if (const std::string sign = pointer_sign(*type); !sign.empty()) {
        declarator = joined_words(take_qualifiers(), declarator).insert(0, sign);
        is_pointer = true;
      } else if (tag == DW_TAG_array_type || tag == DW_TAG_subroutine_type) {
        if (std::exchange(is_pointer, false)) {
          declarator = fmt::format("({})", declarator);
        }
        declarator += tag == DW_TAG_array_type ? bounds(*type) : parameters(*type);
      } else if (!may_lack_arguments(*type)) {
        break;
      }
    }
    const std::string name = type && !failed_ ? specifier(*type) : "void";
    failed_ |= name.empty();
    return joined_words(joined_words(take_qualifiers(), name), declarator);
  }

 private:
  bool is_cxx() const { return record_.language == Language::kCxx; }

  bool is_within_limits() {
    failed_ |= ++entries_ > kMostEntries;
    return !failed_;
  }

  // gcc names an instance of an alias template without its arguments, just as it does a plain
  // alias. What such a name stands for is longer, but sure to compile.
  bool may_lack_arguments(const Die& type) {
    const auto unit = type.unit();
    const auto target = type.type();
    if (!is_cxx() || type.tag() != DW_TAG_typedef || type.has(DW_AT_alignment) || !target ||
        !unit || !unit->text(DW_AT_producer).starts_with("GNU ")) {
      return false;
    }
    const std::string scope = debug_info_.prefix_of(type);
    const bool is_of_trait = target->tag() == DW_TAG_typedef && target->name() == "type";
    const bool is_plain_alias = scope.starts_with("std::") && !scope.starts_with("std::pmr::");
    return is_of_trait || (scope.starts_with("std::") && type.name() == "type") ||
           (target->past_signature().name().ends_with('>') && !is_plain_alias);
  }

  std::string pointer_sign(const Die& type) {
    switch (type.tag()) {
      case DW_TAG_pointer_type:
        return "*";
      case DW_TAG_reference_type:
        return "&";
      case DW_TAG_rvalue_reference_type:
        return "&&";
      case DW_TAG_ptr_to_member_type:
        return spell(type.reference(DW_AT_containing_type), "") + "::*";
      default:
        return "";
    }
  }

  std::string bounds(const Die& array) {
    failed_ |= array.has(DW_AT_GNU_vector);
    std::string text;
    array.for_each_child([&](const Die& range) {
      if (range.tag() != DW_TAG_subrange_type || !is_within_limits()) {
        return;
      }
      const auto upper = range.number(DW_AT_upper_bound);
      const auto count = upper ? std::optional(*upper + 1) : range.number(DW_AT_count);
      text += count ? fmt::format("[{}]", *count) : "[]";
    });
    return text;
  }

  std::string parameters(const Die& function) {
    const bool is_prototyped = is_cxx() || function.has(DW_AT_prototyped);
    std::vector<std::string> list;
    bool is_const = false;
    function.for_each_child([&](const Die& parameter) {
      if (!is_prototyped || !is_within_limits()) {
        return;
      }
      if (parameter.tag() == DW_TAG_unspecified_parameters) {
        list.emplace_back("...");
      } else if (parameter.has(DW_AT_artificial)) {
        is_const = spell(parameter.type(), "").starts_with("const ");  // `this`
      } else {
        list.push_back(spell(parameter.type(), ""));
      }
    });
    if (list.empty() && is_prototyped && !is_cxx()) {
      return "(void)";
    }
    return fmt::format("({}){}", fmt::join(list, ", "), is_const ? " const" : "");
  }

  std::string specifier(const Die& type) {
    const int tag = type.tag();
    if (tag == DW_TAG_base_type || tag == DW_TAG_unspecified_type) {
      return base_name(type);
    }
    if (tag != DW_TAG_typedef && is_defined_here(type)) {
      return definition(type);
    }
    const std::string name = cxx_name(scope_from_record(type) + std::string(type.name()));
    // A function or a member may hide a C++ class's name, as stat() hides struct stat.
    const bool needs_keyword =
        !is_cxx() || type.name() == member_.name ||
        (!member_.is_base && type.tag() == DW_TAG_structure_type && is_identifier(name) &&
         symbols::is_system_source(type.declaring_file()));
    return tag != DW_TAG_typedef && needs_keyword && !name.empty()
               ? joined_words(keyword_of_tag(tag), name)
               : name;
  }

  // The type's scopes, less those that the record is in too.
  std::string scope_from_record(const Die& type) {
    std::string scope = is_cxx() ? debug_info_.prefix_of(type) : "";
    const std::string& own = record_.source.scope;
    if (own.starts_with(scope)) {
      return "";
    }
    return scope.starts_with(own) ? scope.substr(own.size()) : scope;
  }

  // In C a tagged type may be defined in a member's declaration, and would be lost without it.
  bool is_defined_here(const Die& type) const {
    const std::uint64_t line = type.number(DW_AT_decl_line).value_or(0);
    return type.name().empty() ||
           (!is_cxx() && !type.has(DW_AT_declaration) && line > record_.source.line &&
            line <= entry_.number(DW_AT_decl_line).value_or(0) &&
            type.number(DW_AT_decl_file) == entry_.number(DW_AT_decl_file));
  }

  std::string definition(const Die& type) {
    if (type.tag() == DW_TAG_enumeration_type) {
      defined_ = type.id();
      return enumeration(type);
    }
    defined_ = type.name().empty() ? nullptr : type.id();
    const Type& held = member_.type->innermost();
    return held.is_record() ? inline_definition(held) : "";
  }

  std::string enumeration(const Die& type) {
    std::vector<std::string> list;
    Dwarf_Sword expected = 0;
    type.for_each_child([&](const Die& enumerator) {
      auto constant = enumerator.attribute(DW_AT_const_value);
      // Only a negative value is written in a signed form.
      const auto value = static_cast<Dwarf_Sword>(enumerator.number(DW_AT_const_value).value_or(0));
      failed_ |= !constant || !is_identifier(enumerator.name()) || value == INT64_MAX;
      if (is_within_limits()) {
        list.push_back(value == std::exchange(expected, value + 1)
                           ? std::string(enumerator.name())
                           : fmt::format("{} = {}", enumerator.name(), value));
      }
    });
    failed_ |= type.number(DW_AT_byte_size) != sizeof(int) ||
               !(type.name().empty() || is_identifier(type.name()));
    return fmt::format("{} {{ {} }}", joined_words("enum", type.name()), fmt::join(list, ", "));
  }

  const Member& member_;
  const Die& entry_;
  const Type& record_;
  symbols::DebugInfo& debug_info_;
  int entries_ = 0;
  bool failed_ = false;
  const void* defined_ = nullptr;
};

}  // namespace

const void* spell_c_member(Member& member, const Die& entry, const Type& record,
                           symbols::DebugInfo& debug_info) {
  const bool may_be_unnamed = member.is_base || member.type->is_record();
  if (!is_identifier(member.name) && !(member.name.empty() && may_be_unnamed)) {
    return nullptr;
  }
  DeclaratorSpeller speller(member, entry, record, debug_info);
  std::string text = speller.spell(entry.type(), member.name);
  if (member.bits != 0) {
    text += fmt::format(" : {}", member.bits);
  }
  if (!speller.failed() && text.size() <= kLongestText) {
    member.source.text = std::move(text);
  }
  return speller.defined();
}

}  // namespace memprof::types
