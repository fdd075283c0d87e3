#include "type_reader.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <tuple>

#include <fmt/format.h>

#include "alignment.h"
#include "language.h"
#include "spelling/record_source.h"

namespace memprof::types {
namespace {

constexpr int kDeepestNesting = 200;
constexpr int kMostTypedefs = 64;
constexpr std::uint64_t kLargestType = std::uint64_t{1} << 48;
constexpr std::uint64_t kPointerSize = 8;
constexpr int kDeepestSpelling = 16;
constexpr std::size_t kMostDimensions = 16;
constexpr std::uint64_t kWidestBitField = 1024;

bool only_renames(int tag) {
  return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
         tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

bool is_data_member(const Die& die) {
  // DWARF 4 lists static members too.
  return die.tag() == DW_TAG_inheritance ||
         (die.tag() == DW_TAG_member && !die.has(DW_AT_declaration) && !die.has(DW_AT_external));
}

std::uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

std::uint64_t scalar_size(const Die& die) {
  const auto target = die.type();
  const bool is_method_pointer =
      die.tag() == DW_TAG_ptr_to_member_type && target && target->tag() == DW_TAG_subroutine_type;
  return die.number(DW_AT_byte_size).value_or(is_method_pointer ? 2 * kPointerSize : kPointerSize);
}

// The lengths of an array, outermost first. Zero stands for one that is not a constant.
std::vector<std::uint64_t> dimensions_of(const Die& array) {
  std::vector<std::uint64_t> lengths;
  const std::uint64_t first_index = language_of(array) == Language::kFortran ? 1 : 0;
  array.for_each_child([&](const Die& range) {
    if (range.tag() != DW_TAG_subrange_type || lengths.size() == kMostDimensions) {
      return;
    }
    const auto upper = range.number(DW_AT_upper_bound);
    const auto lower = range.has(DW_AT_lower_bound) ? range.number(DW_AT_lower_bound) : first_index;
    lengths.push_back(range.number(DW_AT_count).value_or(upper && lower ? *upper + 1 - *lower : 0));
  });
  return lengths;
}

// A struct, union or enum, with its prefix. One with no name takes `alias`, if that is not empty.
std::string tagged_name(const Die& type, std::string_view alias, DebugInfo& debug_info) {
  const std::string_view name = type.name().empty() ? alias : type.name();
  if (!name.empty()) {
    return debug_info.prefix_of(type) + std::string(name);
  }
  const std::string_view kind = type.tag() == DW_TAG_union_type ? "union"
                                : type.is_record()              ? "struct"
                                                                : "enum";
  const std::string_view file = type.declaring_file();
  return fmt::format("{}({} at {}{}{})", debug_info.prefix_of(type), kind,
                     file.substr(file.rfind('/') + 1), file.empty() ? "line " : ":",
                     type.number(DW_AT_decl_line).value_or(0));
}

// A type as its declaration spells it, with typedefs and no qualifiers: "node_t*", "float[3]".
std::string spelling_of(const std::optional<Die>& maybe, DebugInfo& debug_info, int depth = 0) {
  if (!maybe || depth > kDeepestSpelling) {
    return maybe ? "?" : "void";
  }
  const Die type = maybe->past_signature();
  const auto inner = [&] { return spelling_of(type.type(), debug_info, depth + 1); };
  switch (type.tag()) {
    case DW_TAG_pointer_type:
      return inner() + "*";
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
      return inner() + "&";
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
      return inner();
    case DW_TAG_atomic_type:
      return "_Atomic " + inner();
    case DW_TAG_subroutine_type:
      return "function";
    case DW_TAG_ptr_to_member_type:
      return "pointer to member";
    case DW_TAG_array_type: {
      std::string text = inner();
      for (const std::uint64_t length : dimensions_of(type)) {
        text += length != 0 ? fmt::format("[{}]", length) : "[]";
      }
      return text;
    }
    case DW_TAG_base_type:
      return std::string(type.name());
    default:
      return tagged_name(type, "", debug_info);
  }
}

std::optional<std::uint64_t> byte_offset(const Die& die) {
  auto location = die.attribute(DW_AT_data_member_location);
  if (!location) {
    return 0;
  }
  if (const auto constant = die.number(DW_AT_data_member_location)) {
    return constant;
  }
  Dwarf_Op* op = nullptr;
  std::size_t count = 0;
  return dwarf_getlocation(&*location, &op, &count) == 0 && count == 1 &&
                 op->atom == DW_OP_plus_uconst
             ? std::optional(op->number)
             : std::nullopt;
}

// C's flexible array member, or the older idiom of a last member with one element.
bool is_open(const Type& type) {
  return type.is_open_ended || (type.kind == TypeKind::kArray && type.count <= 1);
}

bool is_empty_class(const Type& type) {
  return type.is_record() && type.members.empty() && type.size <= 1;
}

// A data member or base class, placed. Nothing if its place is not a constant.
std::optional<Member> place_member(const Die& die, const Type& type) {
  const auto offset = byte_offset(die);
  const std::uint64_t bits = die.number(DW_AT_bit_size).value_or(0);
  if (!offset || *offset >= kEndless || bits > kWidestBitField) {
    return std::nullopt;
  }
  Member member{.name = std::string(member_name(die)),
                .type = &type,
                .offset = *offset,
                .size = type.size,
                .is_base = die.tag() == DW_TAG_inheritance};
  if (bits != 0) {
    std::uint64_t first = *offset * 8 + die.number(DW_AT_data_bit_offset).value_or(0);
    // The older form counts from the most significant bit of a word.
    if (const auto from_top = die.number(DW_AT_bit_offset)) {
      first += die.number(DW_AT_byte_size).value_or(type.size) * 8 - *from_top - bits;
    }
    member.offset = first / 8;
    member.first_bit = static_cast<std::uint8_t>(first % 8);
    member.bits = static_cast<std::uint16_t>(bits);
    member.size = (member.first_bit + bits + 7) / 8;
  }
  return member;
}

// Sorts a struct's members, settles their sizes, sets aside those that hold nothing, and drops
// those that do not fit.
void arrange_members(Type& record) {
  std::vector<Member>& members = record.members;
  const auto set_aside = [&](auto is_empty) {
    std::ranges::copy_if(members, std::back_inserter(record.empty_members), is_empty);
    std::erase_if(members, is_empty);
  };
  set_aside([](const Member& member) { return is_empty_class(*member.type); });
  std::erase_if(members, [&](const Member& member) { return member.end() > record.size; });
  std::ranges::stable_sort(members, {}, [](const Member& member) {
    return std::tuple(member.offset, member.first_bit);
  });
  const bool is_union = record.kind == TypeKind::kUnion;
  for (std::size_t index = 0; index < members.size(); ++index) {
    Member& member = members[index];
    const bool is_last = is_union || index + 1 == members.size();
    if (member.type->kind == TypeKind::kUndefined) {
      member.size = (is_last ? record.size : members[index + 1].offset) - member.offset;
    } else if (is_last && !is_union && !record.has_virtual_base && is_open(*member.type) &&
               (!record.is_library || member.type->size == 0)) {
      member.size = kEndless;
      record.is_open_ended = true;
    }
  }
  set_aside([](const Member& member) { return member.size == 0; });
}

// A Rust enum is read as a union of its tag and its variants. A variant with no fields has nothing
// to access, and a tag that is kept in the spare values of a field is no member of its own.
void arrange_variants(Type& record) {
  std::erase_if(record.members, [](const Member& member) {
    return member.type->is_record() && member.type->members.empty();
  });
  if (record.members.empty() || record.members.front().type->is_record()) {
    return;
  }
  record.members.front().name = "(tag)";
  const std::uint64_t tag = record.members.front().offset;
  const auto holds_tag = [&](const Member& variant) {
    return std::ranges::any_of(variant.type->members, [&](const Member& field) {
      return field.offset <= tag && tag < field.end();
    });
  };
  if (std::ranges::any_of(record.members, holds_tag)) {
    record.members.erase(record.members.begin());
  }
}

}  // namespace

const Type* TypeReader::read(const std::optional<Die>& type) { return read_at(type, 0).type; }

const Type* TypeReader::pointee(const Type& pointer) {
  const auto found = targets_.find(&pointer);
  return found != targets_.end() ? read(found->second) : nullptr;
}

// A failure is not remembered, and a type that is known counts with its whole depth, so that
// neither depends on where a reading began.
TypeReader::ReadResult TypeReader::read_at(const std::optional<Die>& spelled, int depth) {
  std::optional<Die> die = spelled;
  std::string_view alias;
  for (int count = 0; die && only_renames(die->tag()); ++count) {
    if (count == kMostTypedefs) {
      return {.failed = true};
    }
    alias = die->tag() == DW_TAG_typedef ? die->name() : alias;
    die = die->type();
  }
  // In Go a function is a value, with a size.
  if (!die || (die->tag() == DW_TAG_subroutine_type && !die->has(DW_AT_byte_size))) {
    return {};
  }
  die = die->past_signature();
  if (die->is_record() && die->has(DW_AT_declaration)) {
    die = debug_info_.definition_of(*die).value_or(*die);
  }
  const symbols::UnitIndex* const unit = die->is_record() ? debug_info_.unit_of(*die) : nullptr;
  if (unit != nullptr && !unit->alias_of(*die).empty()) {
    alias = unit->alias_of(*die);
  } else if (!die->name().empty() || (!die->is_record() && die->tag() != DW_TAG_enumeration_type)) {
    alias = "";
  }
  const auto known = known_.find({die->id(), alias});
  if (depth + (known != known_.end() ? known->second.depth : 0) > kDeepestNesting) {
    return {.failed = true};
  }
  if (known != known_.end()) {
    return known->second;
  }
  const ReadResult result = read_new(*die, alias, depth);
  if (!result.failed) {
    known_[{die->id(), alias}] = result;
  }
  return result;
}

TypeReader::ReadResult TypeReader::read_new(const Die& die, std::string_view alias, int depth) {
  const int tag = die.tag();
  if (die.is_record()) {
    return read_record(die, alias, depth);
  }
  if (tag == DW_TAG_array_type) {
    return die.has(DW_AT_data_location) ? read_descriptor(die) : read_array(die, depth);
  }
  Type type{.name = tag == DW_TAG_enumeration_type ? tagged_name(die, alias, debug_info_)
                                                   : spelling_of(die, debug_info_),
            .size = std::min(scalar_size(die), kLargestType),
            .language = language_of(die)};
  type.alignment = natural_alignment(die, type.size);
  const auto encoding = die.number(DW_AT_encoding);
  if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
      tag == DW_TAG_rvalue_reference_type) {
    type.kind = TypeKind::kPointer;
    const Type* const pointer = keep(std::move(type));
    targets_.emplace(pointer, die.type());
    return {pointer};
  }
  if (type.name == "std::byte" ||
      (tag == DW_TAG_base_type && type.size == 1 && encoding != DW_ATE_boolean)) {
    type.kind = TypeKind::kByte;
  } else if (tag == DW_TAG_enumeration_type && !die.has(DW_AT_byte_size)) {
    type = {.kind = TypeKind::kUndefined, .name = type.name};
  }
  return {keep(std::move(type))};
}

TypeReader::ReadResult TypeReader::read_array(const Die& die, int depth) {
  ReadResult inner = read_at(die.type(), depth + 1);
  if (inner.failed) {
    return inner;
  }
  const std::string element_name = inner.type != nullptr ? inner.type->name : "";
  std::vector<std::uint64_t> lengths = dimensions_of(die);
  // Whatever its shape, a Fortran array is one run of elements.
  if (language_of(die) == Language::kFortran && std::ranges::count(lengths, 0U) != 0) {
    lengths = {0};
  }
  std::string suffix;
  for (const std::uint64_t count : lengths | std::views::reverse) {
    const Type* const element = inner.type;
    if (element == nullptr || element->size == 0 || count > kLargestType / element->size) {
      return {keep({.kind = TypeKind::kUndefined, .name = spelling_of(die, debug_info_)}),
              inner.depth + 1};
    }
    suffix.insert(0, count != 0 ? fmt::format("[{}]", count) : "[]");
    inner.type =
        keep({.kind = TypeKind::kArray,
              .name = element_name + suffix,
              .size = count * element->size,
              .alignment = die.has(DW_AT_GNU_vector) ? natural_alignment(die, count * element->size)
                                                     : element->alignment,
              .language = language_of(die),
              .element = element,
              .count = count,
              .is_open_ended = count == 0});
  }
  return {inner.type, inner.depth + 1};
}

// The variable of a Fortran allocatable or pointer array holds an address and bounds.
TypeReader::ReadResult TypeReader::read_descriptor(const Die& die) {
  const std::string name = spelling_of(die, debug_info_);
  const auto size = descriptor_size(die, dimensions_of(die).size());
  if (!size) {
    return {keep({.kind = TypeKind::kUndefined, .name = name})};
  }
  const Type* const address = keep({.kind = TypeKind::kPointer,
                                    .name = spelling_of(die.type(), debug_info_) + "*",
                                    .size = kPointerSize,
                                    .alignment = kPointerSize});
  targets_.emplace(address, die.type());
  const Type* const bounds = keep({.kind = TypeKind::kUndefined, .name = "bounds"});
  return {keep({.kind = TypeKind::kStruct,
                .name = name,
                .size = *size,
                .alignment = kPointerSize,
                .language = Language::kFortran,
                .members = {{"address", address->name, address, 0, kPointerSize},
                            {"bounds", "", bounds, kPointerSize, *size - kPointerSize}},
                .is_library = true,
                .is_opaque = true,
                .is_descriptor = true}),
          1};
}

TypeReader::ReadResult TypeReader::read_record(const Die& die, std::string_view alias, int depth) {
  Type record{.kind = die.tag() == DW_TAG_union_type ? TypeKind::kUnion : TypeKind::kStruct,
              .name = tagged_name(die, alias, debug_info_),
              .alias = std::string(alias),
              .size = die.number(DW_AT_byte_size).value_or(kLargestType),
              .language = language_of(die)};
  if (record.size >= kLargestType || die.has(DW_AT_declaration)) {
    return {keep({.kind = TypeKind::kUndefined, .name = std::move(record.name)})};
  }
  if (is_buffer_name(record.name)) {
    if (const ReadResult buffer = read_buffer(die, record, depth);
        buffer.type != nullptr || buffer.failed) {
      return buffer;
    }
  }
  ReadResult result;
  std::vector<Die> entries;  // of the members
  std::size_t listed = 0;
  bool has_variants = false;
  const auto add_member = [&](const Die& child) {
    if (result.failed || !is_data_member(child)) {
      return;
    }
    ++listed;
    // Where a virtual base is depends on the whole object, which this may be only a part of.
    if (child.number(DW_AT_virtuality).value_or(0) != 0) {
      record.has_virtual_base = true;
      return;
    }
    const ReadResult inner = read_at(child.type(), depth + 1);
    result = {nullptr, std::max(result.depth, inner.depth + 1), inner.failed};
    if (auto member = inner.type != nullptr ? place_member(child, *inner.type) : std::nullopt) {
      member->spelling = spelling_of(child.type(), debug_info_);
      record.has_virtual_base |= member->is_base && inner.type->has_virtual_base;
      align_member(*member, child);
      record.members.push_back(std::move(*member));
      entries.push_back(child);
    }
  };
  die.for_each_child([&](const Die& child) {
    add_member(child);
    if (child.tag() == DW_TAG_variant_part && record.members.empty()) {
      record.kind = TypeKind::kUnion;
      child.for_each_child([&](const Die& part) {
        add_member(part);
        part.for_each_child(add_member);
      });
      arrange_variants(record);
      has_variants = true;
    }
  });
  mark_library_type(record);
  if (!has_variants) {
    read_source(record, die, entries, debug_info_);
  }
  if (record.is_counted_block && holds_slice(record)) {
    Member& elements = record.members.back();
    elements.size = 0;
    elements.type = keep({.kind = TypeKind::kArray,
                          .name = elements.type->name + "[]",
                          .element = elements.type,
                          .is_open_ended = true});
  }
  const std::size_t declared = record.members.size();
  arrange_members(record);
  align_record(record, die);
  record.source.is_complete = record.members.size() + record.empty_members.size() == listed;
  record.is_counted_block &= record.members.size() == declared;
  record.is_wrapper = is_wrapper(record);
  result.type = result.failed ? nullptr : keep(std::move(record));
  return result;
}

TypeReader::ReadResult TypeReader::read_buffer(const Die& die, Type buffer, int depth) {
  ReadResult content;
  die.for_each_child([&](const Die& child) {
    if (child.tag() == DW_TAG_template_type_parameter && content.type == nullptr &&
        !content.failed) {
      content = read_at(child.type(), depth + 1);
    }
  });
  if (content.type == nullptr || content.type->size != buffer.size) {
    return {.depth = content.depth + 1, .failed = content.failed};
  }
  buffer.alignment = content.type->alignment;
  buffer.is_library = true;
  buffer.is_buffer = true;
  buffer.members = {{.spelling = content.type->name, .type = content.type, .size = buffer.size}};
  return {keep(std::move(buffer)), content.depth + 1};
}

const Type* TypeReader::keep(Type type) {
  if (type.kind == TypeKind::kUndefined) {
    type.alignment = 0;
  }
  type.shape = hash_with(hash_of(type.name), type.size);
  type.identity =
      hash_with(hash_of(type.alias), type.element != nullptr ? type.element->identity : 0);
  for (const Member& member : type.members) {
    type.shape = hash_with(hash_with(type.shape, hash_of(member.name)), member.offset);
    for (const std::uint64_t part :
         {member.type->identity, hash_of(member.spelling), hash_of(member.source.text), member.size,
          std::uint64_t{member.bits}, std::uint64_t{member.first_bit}}) {
      type.identity = hash_with(type.identity, part);
    }
  }
  type.identity =
      hash_with(hash_with(type.identity, type.shape), static_cast<std::uint64_t>(type.language));
  return &types_.emplace_back(std::move(type));
}

}  // namespace memprof::types
