#include "spelling/record_source.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "memprof/base/text.h"
#include "spelling/c_declarator.h"
#include "spelling/source_names.h"

namespace memprof::types {
namespace {

using symbols::DebugInfo;
using symbols::Die;

constexpr int kDeepestArray = 16;
constexpr unsigned kGoEmbeddedField = 0x2903;

Visibility visibility_of(const Die& die, Visibility otherwise) {
  switch (die.number(DW_AT_accessibility).value_or(0)) {
    case DW_ACCESS_public:
      return Visibility::kPublic;
    case DW_ACCESS_protected:
      return Visibility::kProtected;
    case DW_ACCESS_private:
      return Visibility::kPrivate;
    default:
      return otherwise;
  }
}

// Of a C++ class: anything that the user wrote in it besides its data members.
bool is_other_part(const Die& child) {
  switch (child.tag()) {
    case DW_TAG_subprogram:
      return !child.has(DW_AT_artificial);
    case DW_TAG_member:
      return child.has(DW_AT_declaration) || child.has(DW_AT_artificial);
    case DW_TAG_variable:
    case DW_TAG_typedef:
      return true;
    default:
      return (child.is_record() || child.tag() == DW_TAG_enumeration_type) && !child.name().empty();
  }
}

std::string rust_type(const std::optional<Die>& type, DebugInfo& debug_info, int depth = 0) {
  if (!type || depth == kDeepestArray) {
    return "?";
  }
  if (type->tag() != DW_TAG_array_type) {
    return debug_info.prefix_of(*type) + std::string(type->name());
  }
  std::uint64_t count = 0;
  type->for_each_child([&](const Die& range) { count = range.number(DW_AT_count).value_or(0); });
  return fmt::format("[{}; {}]", rust_type(type->type(), debug_info, depth + 1), count);
}

std::string rust_field(const Member& member, const Die& entry, const Type& record,
                       DebugInfo& debug_info) {
  constexpr auto kKeywords = std::to_array<std::string_view>(
      {"as",     "async", "await",   "box",    "break",  "const",  "continue", "do",  "dyn",
       "else",   "enum",  "extern",  "final",  "fn",     "for",    "gen",      "if",  "impl",
       "in",     "let",   "loop",    "macro",  "match",  "mod",    "move",     "mut", "override",
       "priv",   "pub",   "ref",     "return", "static", "struct", "trait",    "try", "type",
       "unsafe", "use",   "virtual", "where",  "while",  "yield"});
  const std::string type = rust_name(rust_type(entry.type(), debug_info), record.source.scope);
  const bool is_keyword = std::ranges::find(kKeywords, member.name) != kKeywords.end();
  return type.empty() ? "" : fmt::format("{}{}: {}", is_keyword ? "r#" : "", member.name, type);
}

std::string go_field(const Member& member, const Die& entry, const Type& record) {
  const auto declared = entry.type();
  std::string type = declared ? go_name(declared->name(), record.source.scope) : "";
  auto flag = entry.attribute(kGoEmbeddedField);
  bool is_embedded = false;
  if (flag) {
    dwarf_formflag(&*flag, &is_embedded);
  }
  return is_embedded || type.empty() ? type : fmt::format("{} {}", member.name, type);
}

std::string fortran_type(const std::optional<Die>& type) {
  const auto size = type ? type->number(DW_AT_byte_size) : std::nullopt;
  if (!size) {
    return "";
  }
  if (type->is_record()) {
    // gfortran's own types, such as those of polymorphic components, start with an underscore.
    return is_identifier(type->name()) && !type->name().starts_with('_')
               ? fmt::format("type({})", type->name())
               : "";
  }
  if (type->tag() == DW_TAG_string_type) {
    return fmt::format("character(len={})", *size);
  }
  switch (type->number(DW_AT_encoding).value_or(0)) {
    case DW_ATE_signed:
      return fmt::format("integer(kind={})", *size);
    case DW_ATE_boolean:
      return fmt::format("logical(kind={})", *size);
    case DW_ATE_float:
      return fmt::format("real(kind={})", type->name() == "real(kind=10)" ? 10 : *size);
    case DW_ATE_complex_float:
      return fmt::format("complex(kind={})", type->name() == "complex(kind=10)" ? 10 : *size / 2);
    default:
      return "";
  }
}

std::string fortran_shape(const Die& array) {
  std::vector<std::string> extents;
  array.for_each_child([&](const Die& range) {
    const auto lower = static_cast<std::int64_t>(range.number(DW_AT_lower_bound).value_or(1));
    const auto upper = static_cast<std::int64_t>(range.number(DW_AT_upper_bound).value_or(0));
    if (array.has(DW_AT_data_location)) {
      extents.emplace_back(":");
    } else {
      extents.push_back(lower == 1 ? std::to_string(upper) : fmt::format("{}:{}", lower, upper));
    }
  });
  return fmt::format("({})", fmt::join(extents, ","));
}

std::string fortran_component(const Member& member, const Die& entry) {
  std::optional<Die> type = entry.type();
  if (!type || member.name.starts_with('_')) {
    return "";
  }
  if (member.source.is_header) {
    return member.name;
  }
  std::string_view attribute;
  std::string after;
  if (type->tag() == DW_TAG_array_type) {
    if (type->has(DW_AT_data_location)) {
      attribute = type->has(DW_AT_allocated) ? ", allocatable" : ", pointer";
    }
    after = fortran_shape(*type);
    type = type->type();
  } else if (type->tag() == DW_TAG_pointer_type) {
    attribute = ", pointer";
    after = "  ! or allocatable, if it was";
    type = type->type();
  }
  const std::string name = fortran_type(type);
  return name.empty() ? "" : fmt::format("{}{} :: {}{}", name, attribute, member.name, after);
}

// C programs derive one struct from another in two ways: a macro declares the first members of
// each, or the first member is the base. Only its name tells such a member from any other.
std::size_t header_length(const Type& record, std::span<const Die> entries) {
  constexpr auto kBaseNames = std::to_array<std::string_view>(
      {"base", "super", "parent", "common", "header", "hdr", "head", "obj", "object", "instance"});
  const std::string first = to_lower(record.members.front().name);
  const std::vector<std::string_view> words = memprof::split(first, '_');
  if (record.members.front().type->is_record() &&
      std::ranges::find_first_of(words, kBaseNames) != words.end()) {
    return 1;
  }
  // A macro's members all have the place of its use. clang gives no column, so there it takes
  // types that differ to tell them from `int x, y;`.
  const auto place_of = [](const Die& entry) {
    return std::pair(entry.number(DW_AT_decl_line), entry.number(DW_AT_decl_column));
  };
  std::size_t length = 1;
  bool is_one_type = true;
  for (; length < entries.size() && place_of(entries[length]) == place_of(entries[0]); ++length) {
    is_one_type &= record.members[length].type == record.members[0].type;
  }
  const bool is_macro = length > 1 && (entries[0].has(DW_AT_decl_column) || !is_one_type);
  return is_macro && length < entries.size() ? length : 0;
}

void mark_header(Type& record, std::span<const Die> entries) {
  Member& first = record.members.front();
  if (record.language == Language::kFortran) {
    // The parent of an extended type is a component of the parent's name.
    first.source.is_header = first.type->is_record() && first.name == first.type->name;
  } else if (record.language == Language::kC) {
    for (Member& member : std::span(record.members).first(header_length(record, entries))) {
      member.source.is_header = true;
    }
  }
}

void spell_members(Type& record, std::span<const Die> entries, DebugInfo& debug_info) {
  std::set<const void*> defined;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    Member& member = record.members[index];
    const Die& entry = entries[index];
    if (record.language == Language::kC || record.language == Language::kCxx) {
      const void* const type = spell_c_member(member, entry, record, debug_info);
      if (type != nullptr && !defined.insert(type).second) {
        member.source.text.clear();
      }
    } else if (!is_identifier(member.name)) {
      continue;
    } else if (record.language == Language::kRust) {
      member.source.text = rust_field(member, entry, record, debug_info);
    } else if (record.language == Language::kGo) {
      member.source.text = go_field(member, entry, record);
    } else if (record.language == Language::kFortran) {
      member.source.text = fortran_component(member, entry);
    }
  }
}

}  // namespace

void read_source(Type& record, const Die& die, std::span<const Die> entries,
                 DebugInfo& debug_info) {
  RecordSource& source = record.source;
  source.is_class = die.tag() == DW_TAG_class_type;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    MemberSource& member = record.members[index].source;
    member.position = static_cast<std::uint32_t>(index);
    member.visibility =
        visibility_of(entries[index], source.is_class ? Visibility::kPrivate : Visibility::kPublic);
  }
  if (record.is_library || entries.empty()) {
    return;
  }
  source.file = std::filesystem::path(die.declaring_file()).lexically_normal();
  source.line = static_cast<std::uint32_t>(die.number(DW_AT_decl_line).value_or(0));
  source.scope = record.language == Language::kGo ? std::string(go_package_of(record.name))
                                                  : debug_info.prefix_of(die);
  source.visibility = visibility_of(die, Visibility::kPublic);
  source.has_tag = !die.name().empty();
  if (record.language == Language::kCxx) {
    die.for_each_child([&](const Die& child) { source.has_other_parts |= is_other_part(child); });
  } else if (record.language == Language::kRust) {
    const auto scope = debug_info.scope_of(die);
    source.is_variant = scope && scope->is_record();
  }
  mark_header(record, entries);
  spell_members(record, entries, debug_info);
}

}  // namespace memprof::types
