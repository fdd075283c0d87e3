#include "declaration/printing.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "spelling/source_names.h"

namespace memprof::types {
namespace {

constexpr std::uint64_t kMallocAlignment = 16;

std::string indented(std::string_view text) {
  std::string lines = "    ";
  for (const char letter : text) {
    lines += letter;
    lines += letter == '\n' ? "    " : "";
  }
  return lines + "\n";
}

std::string_view keyword_of(Visibility visibility) {
  switch (visibility) {
    case Visibility::kProtected:
      return "protected";
    case Visibility::kPrivate:
      return "private";
    default:
      return "public";
  }
}

std::string_view rust_prefix_of(Visibility visibility) {
  switch (visibility) {
    case Visibility::kProtected:
      return "pub(crate) ";
    case Visibility::kPrivate:
      return "";
    default:
      return "pub ";
  }
}

bool is_instance(const Type& record) {
  return record.name.find_first_of("<[") != std::string::npos;
}

// Prints one declaration.
class Printer {
 public:
  Printer(const Type& record, std::string_view new_name, const Placement& placement)
      : record_(record),
        placement_(placement),
        is_new_(!new_name.empty()),
        name_(is_new_ ? new_name : bare_name(record)) {}

  std::string c_definition(std::string_view tag) {
    const bool is_cxx = record_.language == Language::kCxx;
    const bool is_class = record_.source.is_class && !is_new_;
    std::string text = is_class ? "class" : "struct";
    if (record_.kind == TypeKind::kUnion) {
      text = "union";
    }
    if (placement_.states_alignment) {
      text += is_cxx ? fmt::format(" alignas({})", placement_.alignment)
                     : fmt::format(" __attribute__((aligned({})))", placement_.alignment);
    }
    text += fmt::format("{}{}{} {{\n", tag.empty() ? "" : " ", tag, base_clause());
    if (record_.source.has_other_parts && !is_new_) {
      text += indented("// Its functions, static members and nested types stay as they are.");
    }
    Visibility current = is_class ? Visibility::kPrivate : Visibility::kPublic;
    for (const PlacedMember& placed : placement_.members) {
      const MemberSource& source = placed.member->source;
      // The record's own functions must reach what has moved to a new struct.
      if (!is_new_ && std::exchange(current, source.visibility) != source.visibility) {
        text += fmt::format("{}:\n", keyword_of(current));
      }
      text += padding(placed.padding);
      const std::string alignment =
          placed.stated_alignment != 0
              ? fmt::format("{}({}) ", is_cxx ? "alignas" : "_Alignas", placed.stated_alignment)
              : "";
      text += indented(alignment + source.text + ";");
    }
    return text + "}";
  }

  // C11 allows a typedef to be repeated, so it does no harm if the source has it elsewhere.
  std::string c() {
    const std::string_view alias = is_new_ ? name_ : record_.alias;
    const std::string definition = c_definition(record_.source.has_tag ? name_ : "");
    return is_identifier(record_.alias) ? fmt::format("typedef {} {};\n", definition, alias)
                                        : definition + ";\n";
  }

  std::string cxx() {
    if (is_new_) {
      return c_definition(name_) + ";\n";
    }
    if (!record_.source.has_tag) {
      return fmt::format("typedef {} {};\n", c_definition(""), name_);
    }
    // DWARF has only the instances of a template, and each is a valid specialization.
    const std::string tag = cxx_name(record_.name.substr(record_.source.scope.size()));
    return fmt::format("{}{}{};\n", instance_comment(), tag != name_ ? "template <>\n" : "",
                       c_definition(tag));
  }

  // Without repr(C), rustc chooses the order.
  std::string rust() {
    std::string text = fmt::format(
        "{}#[repr(C{})]\n{}struct {} {{\n", instance_comment(),
        placement_.states_alignment ? fmt::format(", align({})", placement_.alignment) : "",
        rust_prefix_of(record_.source.visibility), name_);
    for (const PlacedMember& placed : placement_.members) {
      const MemberSource& source = placed.member->source;
      text += padding(placed.padding);
      text += indented(fmt::format("{}{},", rust_prefix_of(source.visibility), source.text));
    }
    return text + "}\n";
  }

  std::string go() {
    return fmt::format("{}type {} struct {{\n{}}}\n", instance_comment(), name_, plain_members());
  }

  std::string fortran() {
    const bool extends = !is_new_ && is_inherited(record_, record_.members.front());
    return fmt::format(
        "type{0} :: {1}\n{2}end type {1}\n",
        extends ? fmt::format(", extends({})", record_.members.front().source.text) : "", name_,
        plain_members());
  }

 private:
  std::string instance_comment() const {
    return is_instance(record_) && !is_new_
               ? "// With the types of one instance. Make the same change to the generic one.\n"
               : "";
  }

  std::string base_clause() const {
    std::vector<std::string> bases;
    for (const Member* const member : declared_members(record_)) {
      if (member->is_base && !is_new_) {
        bases.push_back(
            fmt::format("{} {}", keyword_of(member->source.visibility), member->source.text));
      }
    }
    return bases.empty() ? "" : fmt::format(" : {}", fmt::join(bases, ", "));
  }

  std::string plain_members() {
    std::string text;
    for (const PlacedMember& placed : placement_.members) {
      text += padding(placed.padding);
      text += indented(placed.member->source.text);
    }
    return text + padding(placement_.tail_padding);
  }

  std::string padding(std::uint64_t bytes) {
    if (bytes == 0) {
      return "";
    }
    std::string name;
    while (name.empty() ||
           std::ranges::find(record_.members, name, &Member::name) != record_.members.end()) {
      name = fmt::format("{}pad{}", record_.language == Language::kRust ? "_" : "", ++paddings_);
    }
    switch (record_.language) {
      case Language::kRust:
        return indented(fmt::format("{}: [u8; {}],", name, bytes));
      case Language::kGo:
        return indented(fmt::format("_ [{}]byte", bytes));
      case Language::kFortran:
        return indented(fmt::format("integer(kind=1) :: {}({}) = 0", name, bytes));
      default:
        return indented(fmt::format("char {}[{}];", name, bytes));
    }
  }

  const Type& record_;
  const Placement& placement_;
  bool is_new_;
  std::string_view name_;
  int paddings_ = 0;
};

// What DWARF does not record of a declaration. Only version 5 has _Atomic.
std::string_view unrecorded_in(Language language) {
  switch (language) {
    case Language::kC:
      return "Keep each member's attributes, and _Atomic.";
    case Language::kCxx:
      return "Keep each member's initializer and attributes.";
    case Language::kRust:
      return "Keep its derives, attributes and lifetimes.";
    case Language::kGo:
      return "Keep its fields' tags.";
    case Language::kFortran:
      return "Keep its attributes, default values and bound procedures.";
    default:
      return "";
  }
}

}  // namespace

std::string_view bare_name(const Type& record) {
  const std::string_view name = std::string_view(record.name).substr(record.source.scope.size());
  return name.substr(0, name.find_first_of("<["));
}

std::string declaration_text(const Type& record, std::string_view new_name,
                             const Placement& placement) {
  Printer printer(record, new_name, placement);
  switch (record.language) {
    case Language::kC:
      return printer.c();
    case Language::kRust:
      return printer.rust();
    case Language::kGo:
      return printer.go();
    case Language::kFortran:
      return printer.fortran();
    default:
      return printer.cxx();
  }
}

std::vector<std::string> cautions_for(const Type& record, const Placement& placement) {
  std::vector<std::string> cautions;
  if (const std::string_view kept = unrecorded_in(record.language); !kept.empty()) {
    cautions.emplace_back(kept);
  }
  const bool is_reordered = !std::ranges::is_sorted(
      placement.members, {},
      [](const PlacedMember& placed) { return placed.member->source.position; });
  if (is_reordered && record.language == Language::kCxx) {
    cautions.emplace_back("Members are initialized in their new order.");
  } else if (is_reordered && record.language == Language::kRust) {
    cautions.emplace_back("Fields are dropped in their new order.");
  }
  if (is_reordered && record.language != Language::kRust) {
    cautions.emplace_back("Code or files that go by the members' positions must change too.");
  }
  if (record.language == Language::kC &&
      placement.alignment > std::max(kMallocAlignment, record.alignment)) {
    cautions.push_back(fmt::format("On the heap it needs aligned_alloc({}, ...), not malloc.",
                                   placement.alignment));
  }
  return cautions;
}

std::string inline_definition(const Type& record) {
  std::vector<PlacedMember> members;
  for (const Member* const member : declared_members(record)) {
    if (member->source.text.empty() || is_inherited(record, *member)) {
      return "";
    }
    members.push_back({member});
  }
  const auto placement = follows_abi(record) && !record.source.has_other_parts
                             ? place(record, std::move(members), {})
                             : std::nullopt;
  const std::string_view tag = record.source.has_tag ? bare_name(record) : "";
  return placement && (tag.empty() || is_identifier(tag))
             ? Printer(record, "", *placement).c_definition(tag)
             : "";
}

}  // namespace memprof::types
